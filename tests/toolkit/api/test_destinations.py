"""No command overwrites an input or a file of the user's, and a result replaces an earlier one whole."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from gazeload import InputError
from gazeload.cli import app
from gazeload.io.destination import Destination, origin_of


def contents(folder="."):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def run(tuned, store):
    def run(words):
        words = words.replace("RUN", tuned.run_id).split()
        CliRunner().invoke(app, words, env={"MLFLOW_TRACKING_URI": str(store)}, catch_exceptions=False)

    return run


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("tune study --jobs 1 --target demanding --out study", "trials.csv is an input"),
        ("tune study --jobs 1 --target demanding --out link", "trials.csv is an input"),
        ("tune study/trials.csv --jobs 1 --target understood --out study", "trials.csv is an input"),
        ("features study --out study/samples.csv", "is an input"),
        ("features study --out study/boxes.csv", "would be read as one of its tables"),
        ("predict fragments study --out study/highlights.csv", "is an input"),
        ("explain fragments study --out study/tasks.csv", "is an input"),
    ],
)
def test_a_study_is_never_written_over(run, simulated, words, message):
    Path("link").symlink_to(shutil.copytree(simulated, "study"))
    before = contents("study")
    with pytest.raises(InputError, match=message):
        run(words)
    assert contents("study") == before


@pytest.mark.parametrize(
    ("words", "mine"),
    [
        ("tune study --jobs 1 --target demanding --out out", "out/trials.csv"),
        ("tune study --jobs 1 --target demanding --out out", "out/figures/roc.svg"),
        ("report RUN --out out", "out/tables/participants.csv"),
        ("report RUN --out page.html", "page.html"),
        ("importance RUN --out out", "out/groups.csv"),
        ("reproduce icpc2022 --from nowhere --out out", "out/scores.csv"),
        ("check study", "study-check/check_trials.csv"),
        ("features study --out notes.csv", "notes.csv"),
        ("predict fragments study --out notes.json", "notes.json"),
        ("explain fragments study --out notes.csv", "notes.csv"),
    ],
)
def test_a_users_file_is_never_written_over(run, simulated, words, mine):
    shutil.copytree(simulated, "study")
    Path(mine).parent.mkdir(parents=True, exist_ok=True)
    Path(mine).write_text("participant,task,grade\nP01,T01,3\n")
    before = contents()
    with pytest.raises(InputError, match="is not as gazeload wrote it"):
        run(words)
    assert contents() == before


def write_result(destination, names, origin=None):
    with destination.replaced(origin) as scratch:
        for name in names:
            (scratch / name).write_text(f"{name} of {names}")


def test_a_result_replaces_an_earlier_one_whole_and_leaves_other_files():
    names = ["scores.csv", "roc.svg", "fit.svg"]
    write_result(Destination(Path("out"), names), ["scores.csv", "roc.svg"])
    write_result(Destination(Path("out"), ["groups.csv"]), ["groups.csv"])
    Path("out/mine.svg").write_text("<svg/>")
    before = contents("out")

    write_result(Destination(Path("out"), names), ["scores.csv", "fit.svg"])
    after = contents("out")
    assert before.keys() - after.keys() == {"roc.svg"}
    assert after.keys() - before.keys() == {"fit.svg"}
    assert after["scores.csv"] != before["scores.csv"]
    assert all(after[name] == before[name] for name in ("mine.svg", "groups.csv"))
    # The other command still knows its file as its own.
    write_result(Destination(Path("out"), ["groups.csv"]), ["groups.csv"])


def test_of_two_commands_that_write_to_one_folder_the_first_to_finish_keeps_it():
    names = ["scores.csv", "roc.svg"]
    slow = Destination(Path("out"), names)
    write_result(Destination(Path("out"), names), names)
    before = contents("out")
    with pytest.raises(InputError, match="Another command has written"):
        write_result(slow, ["scores.csv"])
    assert contents("out") == before


def test_a_file_has_its_origin_until_it_is_edited():
    write_result(Destination(Path(), ["table.csv"]), ["table.csv"], origin={"long_ms": 300})
    assert origin_of(Path("table.csv")) == {"long_ms": 300}
    Path("table.csv").write_text("edited")
    assert origin_of(Path("table.csv")) == {}


def test_a_users_file_that_begins_like_a_result_is_kept(run, simulated):
    shutil.copytree(simulated, "study")
    ratings = "participant,task,my_own_rating,score,predicted\nP01,T01,4,0.5,1\n"
    Path("mine.csv").write_text(ratings)
    with pytest.raises(InputError, match="is not as gazeload wrote it"):
        run("predict fragments study --out mine.csv")
    assert Path("mine.csv").read_text() == ratings


@pytest.mark.parametrize(
    "words",
    ["check study --out .", "predict fragments study --out a.sarif"],
)
def test_a_command_can_be_repeated_until_its_result_is_edited(run, simulated, words):
    shutil.copytree(simulated, "study")
    run(words)
    run(words)
    with min(Path().glob("[!.]*.*")).open("a") as file:
        file.write("my note")
    with pytest.raises(InputError, match="is not as gazeload wrote it"):
        run(words)


def test_a_feature_table_is_replaced_but_not_while_it_is_the_input(run, simulated):
    shutil.copytree(simulated, "study")
    run("features study --level trial --out table.csv")
    run("features study --level fragment --out table.csv")
    assert "fragment" in pd.read_csv("table.csv")
    with pytest.raises(InputError, match="is an input"):
        run("predict fragments table.csv --out table.csv")
