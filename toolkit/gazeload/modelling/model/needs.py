"""The inputs that a model needs, in words."""

from gazeload.modelling.inputs import Inputs
from gazeload_features.core.levels import measured_level
from gazeload_features.core.recording import INPUTS, SOURCE_INPUT
from gazeload_features.core.registry import measure_key, registered_measures
from gazeload_pipelines.data.series import WINDOW_PUPIL


def needed_inputs(inputs: Inputs, is_ready_made: bool) -> str:
    level = measured_level(inputs.level)
    known = {one.key: one.inputs for one in registered_measures() if level in one.levels}
    keys = {measure_key(column) for column in inputs.groups}
    if not keys <= known.keys():
        return f"a feature table with its {len(inputs.groups):,} columns"
    names = {"onset_ms", "duration_ms", *(name for key in keys for name in known[key])}
    names |= {"line"} if level != "trial" else set()
    names |= {"line", "column", SOURCE_INPUT} if inputs.series else set()
    names |= {"pupil"} if WINDOW_PUPIL in inputs.series else set()
    columns = [name for name in INPUTS if name in names and name != SOURCE_INPUT]
    parts = [
        f"fixations ({', '.join(name for name in columns if '.' not in name)})",
        *(f"{name.partition('.')[2]} samples" for name in columns if "." in name),
        *["code"] * (SOURCE_INPUT in names),
        *(f"the encoder {name}" for name in inputs.encoders),
    ]
    return ", ".join(parts) + ", or their feature table" * is_ready_made
