"""The data of Abbad-Andaloussi, Sorg and Weber (ICPC 2022), as a study.

Only one trial's recording is public, so the study holds the authors' ready-made feature tables, and that
trial is a study of its own in `sample/`.
"""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from gazeload.datasets.package import Package
from gazeload.io.raw_table import RawTable, name_lookup
from gazeload.io.table_reading import parse_text
from gazeload.io.writing import write_table
from gazeload.study.config import CONFIG_FILE
from gazeload.study.folder import READY_MADE_FOLDER
from gazeload_base.errors import InputError
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.core.relative import with_trial_rows
from gazeload_features.core.statistics import STATISTICS

LABEL_SETS = ("initial", "revised")
_TABLES = {"fragment": "ML/datasets/{}/MLDataFragments.csv", "line": "ML/datasets/{}/MLDataLines.csv"}
# The authors' columns for a row's key within its trial, and for its label.
_KEY_AND_LABEL = {
    "fragment": ("fragment", "label_fragmentHighlighted_"),
    "line": ("source_file_line", "label_LineHighlighted_"),
}
_HIGHLIGHTS = "processingPipeline/data/highlights/{}.csv"
_FIXATIONS = "processingPipeline/data/sample/fixationLog.csv"
_PUPIL = "processingPipeline/data/sample/pupilLog.csv"

PACKAGE = Package(
    "aminobest/ICPC2022_fineGrainedCL",
    "4d9c84541403d5466361bd1a2d99858da1e432f7",
    {
        _TABLES["fragment"].format("initial"): "7977b0e79c4113bca7b26a0e81e42299eb56703c",
        _TABLES["fragment"].format("revised"): "413f3dc8b6aa1933509e093b71e709e4568f6d02",
        _TABLES["line"].format("initial"): "1c99d7a31ac43e66d630b186a7cb09e8f86dd8e8",
        _TABLES["line"].format("revised"): "3a2cfc1a593fbaaf80ade9d08f009aeb28fcdc63",
        _HIGHLIGHTS.format("initial"): "5514cec670ae0f133c380ebbfaa3967e27e6aec9",
        _HIGHLIGHTS.format("revised"): "c3d9f0488d0f2160ce3fa322a95e9f193ea9ff20",
        _FIXATIONS: "0276232c9c0b89fc6ec2e5c6eed7a86b6235ac39",
        _PUPIL: "362fbfe6dfaff43f1e5776af290abd99ef91a6de",
    },
    optional=[_TABLES["line"].format(labels) for labels in LABEL_SETS],
)

# Our name for each of the authors' measures, and for each of their features.
MEASURE_NAMES = {
    "Fixation Duration": "fixation__duration",
    "Fixation Duration 250": "fixation__long_duration",
    "Fixation Duration 500": "fixation__very_long_duration",
    "Fixation Count": "fixation__count",
    "Fixation Count 250": "fixation__long_count",
    "Fixation Count 500": "fixation__very_long_count",
    "saccadic amplitude": "saccade__amplitude",
    "non-horizontal saccade": "saccade__other_line",
    "horizontal saccade": "saccade__horizontal",
    "no saccade": "saccade__same_place",
    "fixation_NumberOfPupilPeaks": "pupil__peak_count",
    **{f"fixation_PupilSize_{name}": f"pupil__size_{name}" for name in STATISTICS},
    **{f"fixation_PupilPeaksAmplitude_{name}": f"pupil__peak_amplitude_{name}" for name in STATISTICS},
    "Sub-scanNtranstions": "scanpath__transitions",
    "Sub-scanNUniqueVisits": "scanpath__nodes",
    "Sub-scanDensity": "scanpath__density",
    "Sub-scanAverageWeightedDegree": "scanpath__mean_degree",
    "Sub-scanEntropy": "scanpath__entropy",
    "IsfixationInSpatialCluster": "cluster__in_spatial",
    "IsfixationInSpatialTemporalCluster": "cluster__in_temporal",
}
FEATURE_NAMES = {
    **{
        f"{theirs}_{name}": f"{ours}__{name}" for theirs, ours in MEASURE_NAMES.items() for name in STATISTICS
    },
    "Spacecluster_countUniqueClusters": "cluster__spatial_count__sum",
    "SpaceTimeCluster_countUniqueClusters": "cluster__temporal_count__sum",
}

# What is known of the one public trial.
_SAMPLE_TRIAL = {"participant": "P01", "task": "C_5"}
_SAMPLE_IGNORED_LINES = "2 5 7 10 14 19 25 26 27 28 31 32 33 34"
_SAMPLE_FRAGMENTS = [
    ("array list definition", 9, 9),
    ("objects declaration", 11, 13),
    ("add to array", 15, 18),
    ("while loop", 20, 25),
    ("next function", 29, 31),
    ("question", 37, 37),
]
_CONFIG = f"""\
# Recorded and labelled by Abbad-Andaloussi, Sorg and Weber and their participants:
# doi.org/10.1145/3524610.3527890
# From github.com/{PACKAGE.repository}, commit {PACKAGE.commit}.
title = "Abbad-Andaloussi, Sorg and Weber, ICPC 2022"

[labels.initial]
description = "The reader highlighted this code as mentally demanding, right after the task."

[labels.revised]
description = "The reader highlighted this code as mentally demanding, after seeing a heat map of their gaze."

[pupil]
cleaned = true
"""
_EXCLUSION = """
[[exclude]]
participant = "20.13"
reason = "bad calibration, as in the paper"
"""


def write_study(files: Mapping[str, bytes], folder: Path) -> None:
    """Turn the package's files into a study, in an empty folder."""
    (folder / READY_MADE_FOLDER).mkdir()
    for level, path in _TABLES.items():
        label_sets = [labels for labels in LABEL_SETS if path.format(labels) in files]
        if not label_sets:
            continue
        tables = [_read_features(files, level, labels) for labels in label_sets]
        table = with_trial_rows(_join_label_sets(tables, level))
        write_table(table, folder / READY_MADE_FOLDER / f"{level}.csv")

    highlights = pd.concat([_read_highlights(files, labels) for labels in LABEL_SETS])
    write_table(highlights, folder / "highlights.csv")
    (folder / CONFIG_FILE).write_text(_CONFIG + _EXCLUSION, encoding="utf-8")
    _write_sample(files, highlights, folder / "sample")


def _read_table(files: Mapping[str, bytes], path: str, columns: list[str]) -> RawTable:
    raw = parse_text(files[path], path, name_lookup(columns, {}))
    raw.require(columns, f"Use the file of github.com/{PACKAGE.repository}.")
    return raw


def _read_features(files: Mapping[str, bytes], level: str, labels: str) -> pd.DataFrame:
    """Read one of the authors' feature tables, under our names."""
    key, label = _KEY_AND_LABEL[level]
    raw = _read_table(files, _TABLES[level].format(labels), [*TRIAL_KEYS, key, label, *FEATURE_NAMES])
    # The authors' task ids read "t7_eclipse (C_5.java)", and their highlights say "C_5".
    tasks = raw.text("task").str.replace(r"^.*\((.+)\.java\)$", r"\1", regex=True)
    columns = {
        "participant": raw.text("participant"),
        "task": tasks,
        level: raw.text(key),
        labels: raw.text(label),
    }
    for their_name, our_name in FEATURE_NAMES.items():
        columns[our_name] = raw.numbers(their_name)
    return pd.DataFrame(columns)


def _join_label_sets(tables: list[pd.DataFrame], level: str) -> pd.DataFrame:
    """Join the one or two tables of a level, which have the same features, into one with all their labels."""
    feature_names = list(FEATURE_NAMES.values())
    tables = [table.set_index([*TRIAL_KEYS, level]) for table in tables]
    features = tables[0][feature_names].sort_index()
    other_features = tables[-1][feature_names].sort_index()
    if not features.index.is_unique or not features.equals(other_features):
        raise InputError(
            f"The {level} tables must differ in their labels alone. Use the authors' files unchanged."
        )
    labels = [table.drop(columns=feature_names) for table in tables]
    # Copying joins the many columns into a few blocks, or pandas would warn of them.
    return pd.concat([*labels, features], axis=1).copy().reset_index()


def _read_highlights(files: Mapping[str, bytes], labels: str) -> pd.DataFrame:
    """Read the lines that were highlighted in one set of labels."""
    raw = _read_table(files, _HIGHLIGHTS.format(labels), ["participant", "code", "line"])
    return pd.DataFrame(
        {
            "participant": raw.text("participant"),
            "task": raw.text("code"),
            "line": raw.text("line"),
            "label": labels,
        }
    )


def _write_sample(files: Mapping[str, bytes], highlights: pd.DataFrame, folder: Path) -> None:
    """Write the one public trial as a study of its own, in a new folder."""
    fixation_columns = {
        "Timestamp": "onset_ms",
        "Fixation Duration": "duration_ms",
        "source_file_line": "line",
        "source_file_col": "column",
    }
    task = _SAMPLE_TRIAL["task"]
    tables = {
        "fixations": _read_sample_log(files, _FIXATIONS, fixation_columns),
        "samples": _read_sample_log(files, _PUPIL, {"Timestamp": "time_ms", "pupilSize": "pupil"}),
        "highlights": highlights.merge(pd.DataFrame([_SAMPLE_TRIAL])),
        "tasks": pd.DataFrame({"task": [task], "ignore_lines": [_SAMPLE_IGNORED_LINES]}),
        "fragments": pd.DataFrame(
            [(task, *fragment) for fragment in _SAMPLE_FRAGMENTS],
            columns=["task", "fragment", "first_line", "last_line"],
        ),
    }
    folder.mkdir()
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    (folder / CONFIG_FILE).write_text(_CONFIG, encoding="utf-8")


def _read_sample_log(files: Mapping[str, bytes], path: str, our_names: dict[str, str]) -> pd.DataFrame:
    """Read these columns of a log of the public trial under our names, and add the trial's ids."""
    raw = _read_table(files, path, list(our_names))
    columns = {our_name: raw.text(their_name) for their_name, our_name in our_names.items()}
    return pd.DataFrame(_SAMPLE_TRIAL | columns)
