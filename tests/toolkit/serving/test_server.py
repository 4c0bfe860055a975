"""The requests that the server takes and refuses, over HTTP on loopback."""

import http.client
import json
from urllib.parse import urlsplit

import pandas as pd
import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import gazeload
from final_models import final_model, without_samples
from gazeload.serving.server import allowed_hosts, registered_offer, warn_if_exposed
from gazeload.tracking.store import Store
from support import records, served

ROW = {"participant": "p", "task": "t", "onset_ms": 0, "duration_ms": 200, "line": 1, "column": 1}


@pytest.fixture(scope="module")
def study(simulated, tmp_path_factory):
    return without_samples(simulated, tmp_path_factory.mktemp("served") / "study")


@pytest.fixture(scope="module")
def model(study):
    return final_model(study, "demanding", level="line")


@pytest.fixture(scope="module")
def server(model):
    """The URL of `/invocations`."""
    with served(model) as url:
        yield url


def post(url, body):
    return requests.post(url, json=body, timeout=60)


def test_served_scores_are_those_of_predict(server, model, study):
    fixations = pd.read_csv(study / "fixations.csv").query("participant < 'P03'")
    expected = model.predict(fixations)
    for body in (
        {"dataframe_records": records(fixations)},
        {"dataframe_split": json.loads(fixations.to_json(orient="split"))},
        {"inputs": {"fixations": records(fixations)}},
    ):
        assert_frame_equal(pd.DataFrame(post(server, body).json()["predictions"]), expected, check_exact=True)


def test_a_model_with_pupil_features_says_what_it_needs_and_is_served_with_samples(tuned, simulated, store):
    about = registered_offer(Store.at(store), "fragments@1").description
    assert (about["version"], about["target"], about["verdict"]) == (1, "demanding", tuned.metrics["verdict"])
    assert about["held_out_score"] == tuned.metrics[about["metric"]]
    assert "pupil samples" in about["inputs"]

    trial = "participant == 'P01' and task == 'T02'"
    fixations = records(pd.read_csv(simulated / "fixations.csv").query(trial))
    samples = records(pd.read_csv(simulated / "samples.csv").query(trial))
    with served(tuned.model) as url:
        example = post(url, about["example_request"]).json()
        answer = post(url, {"inputs": {"fixations": fixations, "samples": samples}}).json()
        refused = post(url, {"dataframe_records": fixations})
    assert 0 < example["predictions"][0]["score"] < 1
    expected = tuned.model.predict(simulated).query(trial).reset_index(drop=True)
    assert_frame_equal(pd.DataFrame(answer["predictions"]), expected)
    assert refused.status_code == 400
    assert "'pupil' of samples" in refused.json()["message"]


def test_ids_stay_text(server):
    ids = ["007", "20.1", "20.10", "</script>", "=1+1", "NA"]
    rows = [ROW | {"participant": name, "task": "T01"} for name in ids]
    answer = post(server, {"dataframe_records": rows}).json()
    assert [row["participant"] for row in answer["predictions"]] == ids


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ([], "JSON object"),
        ({"dataframe_records": []}, "not empty"),
        ({"dataframe_records": [{"participant": "p", "task": "t", "onset_ms": 0}]}, "duration_ms"),
        ({"dataframe_records": [ROW | {"duration_ms": -5}]}, "negative duration"),
        ({"dataframe_records": [ROW | {"line": 1.7}]}, "not a line number"),
        ({"dataframe_records": [ROW | {"line": None}]}, "'line'"),
        ({"dataframe_records": [ROW | {"column": "left"}]}, "'column': 'left' is not a number"),
        ({"dataframe_records": [ROW | {"onset_ms": 10**400}]}, "onset_ms"),
        ({"dataframe_records": [ROW | {"task": ["t"]}]}, "field 'task'"),
        ({"dataframe_records": [ROW, ROW]}, "duplicate key"),
        ({"dataframe_records": [{}]}, "lacks"),
        ({"dataframe_split": {"columns": ["a"], "data": [[1, 2]]}}, "as long as 'columns'"),
        ({"inputs": {"participant": ["p", "q"], "task": ["t"]}}, "'task' has 1 values"),
        ({"inputs": {"gaze": [ROW]}}, "no table 'gaze'"),
        ({"dataframe_records": [ROW], "params": {"x": 1}}, "'params'"),
    ],
)
def test_a_bad_request_is_told_its_cause(server, body, message):
    answer = post(server, body)
    assert answer.status_code == 400
    assert message in answer.json()["message"]


@pytest.mark.parametrize(
    ("body", "kind", "status"),
    [
        (b"{", "application/json", 400),
        (b"", "text/csv", 400),
        (b"participant,task,onset_ms,duration_ms,line\n", "text/csv", 400),
        (b"participant,task,onset_ms,duration_ms,line\np,T01,0,200,1,5", "text/csv", 400),
        (b"participant,task\n\xff,t", "text/csv", 400),
        (b"a,b", "application/vnd.apache.parquet", 400),
        (pd.DataFrame([ROW | {"task": ["t"]}]).to_parquet(), "application/vnd.apache.parquet", 400),
        (b"a,b", "text/plain", 415),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_that_cannot_be_read_is_refused(server, body, kind, status):
    answer = requests.post(server, body, headers={"Content-Type": kind}, timeout=60)
    assert answer.status_code == status


@pytest.mark.parametrize(("host", "in_url"), [("::1", "[::1]"), ("127.0.0.2", "127.0.0.2")])
def test_other_host_names_are_refused_on_every_loopback_address(host, in_url):
    assert set(allowed_hosts(host, host)) == {in_url, "127.0.0.1", "localhost"}


def test_a_request_over_the_limit_is_refused_before_it_is_sent(server):
    connection = http.client.HTTPConnection(urlsplit(server).netloc, timeout=60)
    connection.request(
        "POST", "/invocations", headers={"Content-Type": "application/json", "Content-Length": 2**27}
    )
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.parametrize(
    ("address", "token", "is_warned_of"),
    [("0.0.0.0", None, True), ("0.0.0.0", "secret", False), ("127.0.0.1", None, False), ("::1", None, False)],
)
def test_only_an_open_server_beyond_loopback_is_warned_of(address, token, is_warned_of, caplog):
    warn_if_exposed(address, token)
    assert ("no token" in caplog.text) == is_warned_of


def test_a_port_in_use_is_named(server, model):
    with pytest.raises(gazeload.InputError, match="Choose another `port`"):
        gazeload.serve(model, port=urlsplit(server).port)


@pytest.mark.parametrize("token", ["", " padded", "Größe"])
def test_a_token_that_no_header_can_carry_is_refused(model, token):
    with pytest.raises(gazeload.InputError, match="printable ASCII"):
        gazeload.serve(model, port=0, token=token, on_ready=pytest.fail)


def test_contributions_and_warnings_are_served(server, study):
    rows = pd.read_csv(study / "fixations.csv").query("participant == 'P01' and task == 'T01'")
    usual = post(server, {"dataframe_records": records(rows), "params": {"contributions": True}}).json()
    table = pd.DataFrame(usual["predictions"])
    totals = table["base"] + table.filter(like="contribution__").sum(axis=1)
    assert list(totals) == pytest.approx(list(table["score"]))
    assert "warnings" not in usual
    slow = rows.assign(duration_ms=rows["duration_ms"] * 20, onset_ms=rows["onset_ms"] * 20)
    assert "far outside" in post(server, {"dataframe_records": records(slow)}).json()["warnings"][-1]


CELLS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=4)
    | st.sampled_from(["T01", 3, 1e308])
)
FIELDS = [
    *ROW,
    "file",
    "word",
    "x",
    "pupil",
    "time_ms",
    "text",
    "fragment",
    "first_line",
    "last_line",
    "ignore_lines",
]
ROWS = st.lists(st.dictionaries(st.sampled_from(FIELDS), CELLS, max_size=3), min_size=1, max_size=3)


@settings(max_examples=30)
@given(ROWS, st.dictionaries(st.sampled_from(["samples", "sources", "fragments", "tasks"]), ROWS, max_size=1))
def test_no_damaged_request_is_a_server_error(server, changes, others):
    base = ROW | {
        "task": "T01",
        "line": 3,
        "text": "a = 1\n" * 9,
        "fragment": "f",
        "first_line": 1,
        "last_line": 4,
    }
    tables = {
        name: [
            base | {"onset_ms": 500 * number, "time_ms": 9 * number} | change
            for number, change in enumerate(rows)
        ]
        for name, rows in {"fixations": changes, **others}.items()
    }
    headers = {"Content-Type": "application/json"}
    answer = requests.post(server, json.dumps({"inputs": tables}), headers=headers, timeout=60)
    assert (answer.status_code, next(iter(answer.json()))) in [(200, "predictions"), (400, "error_code")]
