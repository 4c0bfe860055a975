"""The inputs that a model needs, in words and as an example."""

from typing import Any

from gazeload.modelling.inputs import Inputs
from gazeload_features.core.levels import PARTICIPANT, ROW, measured_level
from gazeload_features.core.recording import EXECUTION_INPUT, INPUTS, SOURCE_INPUT
from gazeload_features.core.registry import measure_key, registered_measures
from gazeload_features.core.relative import TRIAL_ROWS
from gazeload_pipelines.data.dataset import WINDOW_PUPIL

_EXAMPLE_CODE = "total = 0\nfor number in range(4):\n    total += number\nprint(total)\n"


def input_names(inputs: Inputs) -> set[str] | None:
    """The inputs of its measures and series, or None where some feature comes from no known measure."""
    level = measured_level(inputs.level)
    known = {one.key: one.inputs for one in registered_measures() if level in one.levels}
    keys = {measure_key(column) for column in inputs.groups}
    if inputs.level == ROW or not keys <= known.keys():
        return None
    names = {"onset_ms", "duration_ms", *(name for key in keys for name in known[key])}
    names |= {"line"} if level != "trial" else set()
    names |= {"line", "column", SOURCE_INPUT} if inputs.series else set()
    return names | ({"pupil"} if WINDOW_PUPIL in inputs.series else set())


def made_up_tables(
    inputs: Inputs, takes_gaze: bool, features: dict[str, Any]
) -> dict[str, list[dict[str, Any]]]:
    """The rows of a small example that has all that the model needs, under the names of a study's tables.

    A model that takes no gaze gets one row with these `features`.
    """
    if inputs.level == ROW:
        return {"features": [features]}
    trial, level = {"participant": "someone", "task": "example"}, measured_level(inputs.level)
    if (names := input_names(inputs)) is None or not takes_gaze:
        key = {level: 1 if level == "line" else "loop"} if level != "trial" else {}
        row = trial | dict.fromkeys(inputs.extra_keys, "a") | key | features
        if inputs.relative:
            row[TRIAL_ROWS] = 1
        if inputs.level == PARTICIPANT:
            del row["task"]
        return {"features": [row]}
    file = {"file": "example.py"} if names & {"file", "samples.file"} else {}

    def gaze(time: int, prefix: str) -> dict[str, Any]:
        line = 1 + time // 250 % 4
        word = _EXAMPLE_CODE.split("\n")[line - 1].split()[0]
        known = {
            "line": line,
            "column": 5,
            "word": word,
            "x": 140,
            "y": 80 + 20 * line,
            "pupil": 3.5 + line / 50,
        }
        return trial | file | {name: value for name, value in known.items() if prefix + name in names}

    tables = {
        "fixations": [gaze(time, "") | {"onset_ms": time, "duration_ms": 220} for time in range(0, 1000, 250)]
    }
    if any(name.startswith("samples.") for name in names):
        tables["samples"] = [gaze(time, "samples.") | {"time_ms": time} for time in range(0, 2000, 20)]
    if SOURCE_INPUT in names:
        tables["sources"] = [{"task": trial["task"], **file, "text": _EXAMPLE_CODE}]
    if EXECUTION_INPUT in names:
        tables["tasks"] = [{"task": trial["task"], EXECUTION_INPUT: "1 2 3 2 3 4"}]
    if level == "fragment":
        tables["fragments"] = [
            {"task": trial["task"], **file, "fragment": "loop", "first_line": 2, "last_line": 3}
        ]
    return tables


def needed_inputs(inputs: Inputs, is_ready_made: bool) -> str:
    if (names := input_names(inputs)) is None:
        return f"a feature table with its {len(inputs.groups):,} columns"
    columns = [name for name in INPUTS if name in names and name not in (SOURCE_INPUT, EXECUTION_INPUT)]
    parts = [
        f"fixations ({', '.join(name for name in columns if '.' not in name)})",
        *(f"{name.partition('.')[2]} samples" for name in columns if "." in name),
        *["code"] * (SOURCE_INPUT in names),
        *["its execution order"] * (EXECUTION_INPUT in names),
        *(f"the encoder {name}" for name in inputs.encoders),
    ]
    return ", ".join(parts) + ", or their feature table" * is_ready_made
