"""The series that a search needs beside the features."""

from dataclasses import replace

import pandas as pd

from gazeload.modelling.encoders.encoder import CodeEncoder, free_memory
from gazeload.modelling.inputs import Inputs
from gazeload.modelling.series_columns import courses_for, with_series
from gazeload.study.code import full_recording
from gazeload.training.labelled_rows import LabelledRows
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import notice
from gazeload_base.progress import Progress
from gazeload_features.core.recording import describe_input
from gazeload_pipelines.data.dataset import CODE_GROUP, WINDOW_PUPIL, reads_code
from gazeload_pipelines.families.family import TABLE
from gazeload_pipelines.search.options import Search, searched_families


def with_series_for(
    table: pd.DataFrame, inputs: Inputs, rows: LabelledRows, search: Search, progress: Progress | None
) -> tuple[pd.DataFrame, Inputs]:
    """The table and its inputs with the series that the search's families read, if any do."""
    study, families = rows.study, searched_families(search, rows.kind)
    names = list(dict.fromkeys(name for family in families for name in family.series))
    if not names:
        return table, inputs
    if study is None or study.fixations is None or inputs.level != "trial":
        raise InputError(
            f"The model '{next(family.name for family in families if family.series)}' scores whole trials "
            "from their fixations and code. Give it a study with fixations, and a target from trials.csv."
        )
    if WINDOW_PUPIL in names and "pupil" not in study.fixations:
        notice(f"Left out for lack of {describe_input('pupil')}: the pupil's statistics by window.")
        names.remove(WINDOW_PUPIL)
    courses = courses_for(table, study, full_recording(study, "trial"))
    if not any(TABLE in family.reads for family in families):
        for_baselines = {
            name: group
            for name, group in inputs.groups.items()
            if name in (inputs.dwell, *inputs.counts) or group == CODE_GROUP
        }
        inputs = replace(inputs, groups=for_baselines, text=[], tabular=False)
    encoders = [CodeEncoder.named(str(name)) for name in search.encoders if reads_code(names)]
    if len({encoder.fingerprint for encoder in encoders}) < len(encoders):
        raise InputError(f"{argument('Search.encoders')} names the same weights twice. Keep one.")
    inputs = replace(inputs, series=names, encoders={one.name: one.fingerprint for one in encoders})
    table = with_series(table, courses, inputs, progress)
    free_memory()
    return table, inputs
