"""A registered model behind a real server on loopback."""

import http.client
import json
import shutil

import pandas as pd
import psutil
import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import gazeload
from gazeload.serving.server import allowed_hosts, exposure
from support import QUICK, command, records, running, wait_for

ROW = {"participant": "p", "task": "t", "onset_ms": 0, "duration_ms": 200, "line": 1, "column": 1}


@pytest.fixture(scope="module")
def study(simulated, tmp_path_factory):
    """Without samples, so that fixation rows are all that its model needs."""
    folder = tmp_path_factory.mktemp("served") / "study"
    return shutil.copytree(simulated, folder, ignore=shutil.ignore_patterns("samples.*"))


@pytest.fixture(scope="module")
def server(study, store):
    search = gazeload.Search(models=["lightgbm", "lasso"], trials=2)
    gazeload.tune(
        study, "demanding", level="line", register="lines", store=store, **QUICK | {"search": search}
    )
    with running(command("serve", "lines", "--port", 0, "--store", store)) as started:
        yield started


def post(server, body):
    return requests.post(f"{server[1]}/invocations", json=body, timeout=60)


def test_it_answers_a_ping_on_loopback_only(server):
    assert requests.get(f"{server[1]}/ping", timeout=60).status_code == 200
    assert {one.laddr.ip for one in psutil.Process(server[0].pid).net_connections()} == {"127.0.0.1"}
    assert requests.get(f"{server[1]}/ping", headers={"Host": "other.invalid"}, timeout=60).status_code == 400


def test_served_scores_are_those_of_predict(server, study, store):
    expected, rows = gazeload.predict("lines", study, store=store), pd.read_csv(study / "fixations.csv")
    for body in (
        {"dataframe_records": records(rows)},
        {"dataframe_split": json.loads(rows.to_json(orient="split"))},
        {"inputs": {"fixations": records(rows)}},
    ):
        assert_frame_equal(pd.DataFrame(post(server, body).json()["predictions"]), expected, check_exact=True)


def test_a_model_with_pupil_features_is_served_with_samples(tuned, simulated, store):
    trial = "participant == 'P01' and task == 'T02'"
    tables = {
        name: records(pd.read_csv(simulated / f"{name}.csv").query(trial))
        for name in ("fixations", "samples")
    }
    with running(command("serve", "fragments@1", "--port", 0, "--workers", 1, "--store", store)) as server:
        served = pd.DataFrame(post(server, {"inputs": tables}).json()["predictions"])
        refused = post(server, {"dataframe_records": tables["fixations"]})
        about = requests.get(f"{server[1]}/model", timeout=60).json()
        (worker,) = psutil.Process(server[0].pid).children()
        worker.kill()
        wait_for(lambda: worker.status() == "zombie" and worker.num_threads() == 1)
        example = post(server, about["example_request"]).json()
    assert (example["version"], 0 < example["predictions"][0]["score"] < 1) == (1, True)
    assert (about["version"], about["target"], about["verdict"]) == (1, "demanding", tuned.metrics["verdict"])
    assert about["held_out_score"] == tuned.metrics[about["metric"]]
    assert "pupil samples" in about["inputs"]
    assert_frame_equal(served, tuned.model.predict(simulated).query(trial).reset_index(drop=True))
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
    answer = requests.post(f"{server[1]}/invocations", body, headers={"Content-Type": kind}, timeout=60)
    assert answer.status_code == status


@pytest.mark.parametrize(("host", "in_url"), [("::1", "[::1]"), ("127.0.0.2", "127.0.0.2")])
def test_other_host_names_are_refused_on_every_loopback_address(host, in_url):
    assert set(allowed_hosts(host, host)) == {in_url, "127.0.0.1", "localhost"}


def test_a_request_over_the_limit_is_refused_before_it_is_sent(server):
    connection = http.client.HTTPConnection(server[1].removeprefix("http://"), timeout=60)
    connection.request(
        "POST", "/invocations", headers={"Content-Type": "application/json", "Content-Length": 2**27}
    )
    assert connection.getresponse().status == 413
    connection.close()


def test_only_an_open_server_beyond_loopback_is_warned_of():
    assert "Anyone who can reach" in exposure("0.0.0.0", None)
    assert [exposure("0.0.0.0", "secret"), exposure("127.0.0.1", None), exposure("::1", None)] == [None] * 3


def test_a_port_in_use_is_named(server, store):
    with pytest.raises(gazeload.InputError, match="Choose another `port`"):
        gazeload.serve("lines", store=store, port=int(server[1].rpartition(":")[2]))


def test_contributions_and_warnings_are_served(server, study):
    rows = pd.read_csv(study / "fixations.csv").query("participant == 'P01' and task == 'T01'")
    usual = post(server, {"dataframe_records": records(rows), "params": {"contributions": True}}).json()
    table = pd.DataFrame(usual["predictions"])
    assert list(table["base"] + table.filter(like="contribution__").sum(axis=1)) == pytest.approx(
        list(table["score"])
    )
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


@settings(max_examples=60)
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
    answer = requests.post(
        f"{server[1]}/invocations", json.dumps({"inputs": tables}), headers=headers, timeout=60
    )
    assert (answer.status_code, next(iter(answer.json()))) in [(200, "predictions"), (400, "error_code")]
