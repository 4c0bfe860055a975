"""The data of Alakmeh, Reich, Jäger and Fritz (FSE 2024), as a study."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from gazeload.datasets.fse2024_files import AREAS, BOXES, PACKAGE, REPORT, SITTINGS, SNIPPETS, SOURCE
from gazeload.importing.readers.box_files import align_words, read_interest_areas, rebuild_text
from gazeload.importing.readers.dataviewer import onsets_from_durations, read_fixation_report
from gazeload.io.raw_table import name_lookup
from gazeload.io.table_reading import decode, parse_text
from gazeload.io.writing import write_table
from gazeload.study.config import CONFIG_FILE
from gazeload.study.trial_order import ORDER, ORDER_TABLE
from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.syntax.words import with_unix_line_ends

_SNIPPET, _RATING, _ANSWER, _CORRECT = "code_snippet_id", "CS_SUBJ_DIFFICULTY", "KEY_STROKE", "correct_option"
_CODE_PANE_PX = (430, 1400)
# The paper cuts at the study's mean rating. The cut defines the target, so no fold estimates it again.
_MEAN_RATING = 2.855
_CONFIG = f"""\
# Recorded and labelled by Alakmeh, Reich, Jäger and Fritz and their participants:
# doi.org/10.1145/3660795
# From github.com/{PACKAGE.repository}, commit {PACKAGE.commit}.
title = "Alakmeh, Reich, Jäger and Fritz, FSE 2024"

[setup]
fixations = "taken from the authors' files"

[labels.comprehension]
description = "The reader answered the question about the code correctly. No answer counts as wrong."

[labels.rating]
description = "How easy the reader found the code, from 1 (very difficult) to 5 (very easy)."

[labels.difficulty]
description = "The reader rated the code as harder than the study's mean rating of {_MEAN_RATING}."
"""
_REMEDY = f"Use the file of github.com/{PACKAGE.repository}."


def write_study(files: Mapping[str, bytes], folder: Path) -> None:
    reports = pd.concat([_report(files, REPORT.format(sitting)) for sitting in SITTINGS], ignore_index=True)
    notice("The reports have no onsets. They are rebuilt from the durations, so saccades take no time.")
    if rebuilt := sum(SOURCE.format(snippet) not in files for snippet in SNIPPETS):
        notice(
            f"The package lacks the source of {rebuilt} snippets. Their text is rebuilt from the word boxes."
        )
    (folder / "code").mkdir()
    words = pd.concat(
        {task: _write_code(files, task, folder) for task in map(_task, SNIPPETS)}, names=["task"]
    )
    tasks = words.index.unique("task")
    tables = {
        "fixations": _fixations(reports, words),
        "trials": _trials(reports),
        ORDER_TABLE: reports.drop_duplicates(TRIAL_KEYS).rename(columns={"trial": ORDER})[
            [*TRIAL_KEYS, ORDER]
        ],
        "tasks": pd.DataFrame(
            {
                "task": tasks,
                "source": "code/" + tasks + ".py",
                "family": tasks.str.replace(r"-V\d+$", "", regex=True),
            }
        ),
        "fragments": _fragments(files[AREAS], words),
    }
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    (folder / CONFIG_FILE).write_text(_CONFIG, encoding="utf-8")


def _task(snippet: str) -> str:
    """One snippet has another id in the reports than in the names of its files."""
    return snippet.replace("10-177", "10-117")


def _report(files: Mapping[str, bytes], path: str) -> pd.DataFrame:
    """Less the trials that the paper discards, which are those on snippets without boxes."""
    report = read_fixation_report(files[path], path, [_SNIPPET, _RATING, _ANSWER, _CORRECT])
    if absent := [column for column in ("x", "y", "pupil", "area") if column not in report]:
        raise InputError(f"{path} lacks each fixation's {absent[0]}. {_REMEDY}")
    report = report.assign(onset_ms=onsets_from_durations(report), task=report[_SNIPPET])
    return report[report["task"].isin(list(map(_task, SNIPPETS)))]


def _write_code(files: Mapping[str, bytes], task: str, folder: Path) -> pd.DataFrame:
    snippet = next(snippet for snippet in SNIPPETS if _task(snippet) == task)
    boxes, source = BOXES.format(snippet), SOURCE.format(snippet)
    areas = read_interest_areas(files[boxes], boxes)
    text = with_unix_line_ends(decode(files[source], source)) if source in files else rebuild_text(areas)
    (folder / "code" / f"{task}.py").write_text(text, encoding="utf-8", newline="\n")
    return align_words(areas, text, source if source in files else boxes)


def _fixations(reports: pd.DataFrame, words: pd.DataFrame) -> pd.DataFrame:
    """Fixations on the question and the answers stay, without a line."""
    area = reports["area"].where(reports["x"].between(*_CODE_PANE_PX)).astype("Int64")
    table = reports.drop(columns="word", errors="ignore").assign(area=area).join(words, on=["task", "area"])
    columns = [*TRIAL_KEYS, "onset_ms", "duration_ms", "line", "column", "word", "x", "y", "pupil"]
    return table[columns].convert_dtypes()


def _trials(reports: pd.DataFrame) -> pd.DataFrame:
    trials = reports.drop_duplicates(TRIAL_KEYS)
    rating = pd.to_numeric(trials[_RATING], errors="coerce").convert_dtypes()
    return trials[TRIAL_KEYS].assign(
        comprehension=(trials[_ANSWER] == trials[_CORRECT]).astype(int),
        # The authors' ratings rise with ease. Their AUCs hold for either class as the positive one.
        difficulty=(rating < _MEAN_RATING).astype("Int64"),
        rating=rating,
    )


def _fragments(content: bytes, words: pd.DataFrame) -> pd.DataFrame:
    """The authors' large areas, each from the line of its first word to the line before the next area."""
    columns = [_SNIPPET, "AOI_ID", "IA_idx_start"]
    raw = parse_text(content, AREAS, name_lookup(columns, {}))
    raw.require(columns, _REMEDY)
    areas = pd.DataFrame(
        {
            "task": raw.text(_SNIPPET).map(_task),
            "fragment": "area " + raw.text("AOI_ID"),
            "area": raw.numbers("IA_idx_start").clip(1).astype("Int64"),
        }
    ).join(words["line"].rename("first_line"), on=["task", "area"], how="inner")
    after_the_end = areas["task"].map(words.groupby("task")["line"].max()) + 1
    following = areas.groupby("task")["first_line"].shift(-1).fillna(after_the_end)
    return areas.drop(columns="area").assign(last_line=following.astype(int) - 1)
