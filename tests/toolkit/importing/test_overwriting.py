"""An import over a study loses nothing of the user's, and never passes off old lines as new ones."""

from pathlib import Path

import pandas as pd
import pytest

import gazeload
from gazeload import InputError, Stimuli
from made_up_exports import saved

CODE = "".join(f"step_{number}()\n" for number in range(1, 10))
GAZE = "participant,task,onset_ms,duration_ms,line\n" + "".join(
    f"{participant},{task},{300 * line},{200 + shift},{line}\n"
    for shift, (participant, task) in enumerate([("P1", "a"), ("P1", "b"), ("P2", "a"), ("P2", "b")])
    for line in range(1, 10)
)
RATINGS = "participant,task,rating\nP1,a,1\nP1,b,2\nP2,a,3\nP2,b,4\n"
# For each kind of label: its file, and its text on the first code and on that with three more lines on top.
LABELS = {
    "highlights": ("highlights.csv", "participant,task,line,label\nP1,a,{},hard\n", ["2"], ["5"]),
    "areas": ("areas.csv", "task,area,first_line,last_line\na,loop,{},{}\n", [2, 3], [5, 6]),
    "fragments": ("fragments.csv", "task,fragment,first_line,last_line\na,loop,{},{}\n", [2, 3], [5, 6]),
    "ignore_lines": ("tasks.csv", "task,ignore_lines\na,{}\n", ["1 3-4"], ["4 6-7"]),
}


def imported(*labels, code="code", gaze="gaze.csv"):
    result = gazeload.import_study(gaze, "study", labels=labels, stimuli=Stimuli(code=code), overwrite=True)
    return result.notes.groupby("kind")["note"].agg(" ".join).to_dict()


def errors():
    return [
        finding.message for finding in gazeload.read_study("study").findings if finding.severity == "error"
    ]


@pytest.fixture(autouse=True)
def files(isolated):
    saved("gaze.csv", GAZE)
    saved("code/a.py", CODE)
    saved("code/b.py", CODE.replace("step", "stage"))


def test_labels_stay_stale_after_an_import_of_changed_code_until_they_are_replaced():
    old_labels = [saved(name, text.format(*old)) for name, text, old, _ in LABELS.values()]
    imported(*old_labels)
    saved("code/a.py", "# One\n# Two\n# Three\n" + CODE)
    warnings = imported()["warning"]
    imported(*old_labels)
    with pytest.raises(InputError) as refusal:
        gazeload.extract_features("study", "trial")
    for kind in LABELS:
        assert f"the {kind} of a" in warnings
        assert f"the {kind} of a" in str(refusal.value)
    imported(*(saved(name, text.format(*new)) for name, text, _, new in LABELS.values()))
    assert errors() == []
    assert not Path("study/stale_lines.csv").exists()


def test_stale_labels_can_be_corrected_in_the_study_or_confirmed():
    imported(
        *(saved(name, text.format(*old)) for name, text, old, _ in map(LABELS.get, ["areas", "highlights"]))
    )
    for path in ("code/a.py", "study/code/a.py"):
        saved(path, "# One\n# Two\n# Three\n" + CODE)
    imported()
    saved("study/areas.csv", LABELS["areas"][1].format(5, 6))
    saved("study/highlights.csv", LABELS["highlights"][1].format(2) + "P2,a,7,hard\n")
    assert [message.rpartition(": ")[2] for message in errors()] == ["the highlights of a."]
    Path("study/stale_lines.csv").unlink()
    imported()
    assert errors() == []


def test_other_line_ends_and_another_tasks_code_make_nothing_stale():
    imported(saved("areas.csv", LABELS["areas"][1].format(2, 3)))
    saved("code/a.py", CODE.replace("\n", " \r\n"))
    saved("code/b.py", "# One\n" + CODE)
    imported()
    assert errors() == []


def test_the_users_files_columns_and_cells_stay_as_they_were():
    imported(saved("ratings.csv", RATINGS))
    user_files = dict.fromkeys(
        ["fixations.R", "samples.ipynb", "trials.docx", "code/NOTES.txt", "features/plot.R"], "x"
    )
    user_files["trials.csv"] = (
        "participant;task;rating;Pay\r\nP2;b;4,0;1,50\r\nP2;a;3;\r\nP1;b;2;NA\r\nP1;a;1;2\r\n"
    )
    user_files["tasks.csv"] = "task,version,source,id\na,1.10,code/a.py,007\nb,1.1,code/b.py,08\nc,2,,9\n"
    user_files["trial_order.csv"] = "participant,task,order\nP1,a,2\nP1,b,1\nP2,a,1\nP2,b,2\n"
    for name, text in user_files.items():
        saved(f"study/{name}", text)
    for code in ("code", "code/a.py"):
        assert "other values" not in imported("ratings.csv", code=code)["warning"]
        assert {name: Path("study", name).read_bytes().decode() for name in user_files} == user_files
    saved("study/code/b.py", "# Edited\n" + CODE)
    assert "code/b.py" in errors()[0]


def test_new_labels_replace_only_their_own_cells_and_name_them():
    imported(saved("ratings.csv", RATINGS), saved("areas.csv", LABELS["areas"][1].format(2, 3)))
    saved("study/trials.csv", "participant;task;rating;pay\nP1;a;1;1,50\nP1;b;2;2,5\nP2;a;3;\nP2;b;4;3\n")
    saved("study/areas.csv", "task,area,first_line,last_line,why\na,loop,2,3,1.10\n")
    notes = imported(
        saved("ratings.csv", "participant,task,rating\nP1,a,5\nP1,b,2\n"),
        saved("areas.csv", LABELS["areas"][1].format(2, 3) + "b,call,1,1\n"),
    )
    assert "'rating' of P1/a was 1 and is 5." in notes["warning"]
    assert Path("study/trials.csv").read_text().split()[1:] == [
        "P1,a,5,1.50",
        "P1,b,2,2.5",
        "P2,a,3,",
        "P2,b,4,3",
    ]
    assert Path("study/areas.csv").read_text().split()[1:] == ["a,loop,2,3,1.10", "b,call,1,1,"]


def test_rows_of_trials_that_are_no_longer_recorded_do_not_linger():
    imported(saved("ratings.csv", RATINGS))
    saved("gaze.csv", GAZE.replace("P2", "P3"))
    notes = imported(saved("ratings.csv", RATINGS.replace("P2", "P3")))
    assert set(pd.read_csv("study/trials.csv")["participant"]) == {"P1", "P3"}
    assert "P2/a, P2/b" in notes["dropped"]
