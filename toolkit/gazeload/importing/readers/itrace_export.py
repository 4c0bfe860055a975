"""The fixations of iTrace Toolkit, as its database has them and as it exports them."""

from collections.abc import Iterator

import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError
from gazeload.importing.readers.itrace_samples import in_ms, numbers, places, pupil_unit_of
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES
from gazeload.importing.readers.vendor_table import has_header
from gazeload.io.raw_table import RawTable, name_lookup
from gazeload.io.table_reading import parse_text
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

START = "fixation_start_event_time"
_KNOWN = (START, "duration", "fixation_run_id", "participant", "task", "x", "y", "token", "fixation_target")


@reader("itrace-export", recognises=lambda file: has_header(file, "fixationstarteventtime", "duration"))
def read_toolkit_export(file: ExportFile) -> Iterator[Export]:
    names = {"participant": "participant_id", "task": "task_name", **file.options.columns}
    yield from exported_fixations(
        file, parse_text(file.content(), file.name, name_lookup(_KNOWN, names), True)
    )


def exported_fixations(file: ExportFile, raw: RawTable) -> Iterator[Export]:
    raw.require([START, "duration"], "Export the fixations from iTrace Toolkit again.")
    if raw.frame.empty:
        raise NoRecordingError(f"{file.name} has a header but no rows. Export it again.")
    keys = pd.DataFrame(
        {name: raw.text(name) if name in raw else "" for name in ("participant", "task", "fixation_run_id")},
        raw.frame.index,
    ).fillna("")
    fixations = toolkit_fixations(raw)
    for (participant, task), runs in keys.groupby(["participant", "task"])["fixation_run_id"]:
        own = fixations.loc[runs.index[runs == _chosen_run(file, runs)]]
        file.pass_over(len(runs) - len(own), "Fixations of other runs")
        if own["event_id"].duplicated().any():
            raise InputError(
                f"{file.name}: several fixations have one start time, as when a spreadsheet has rounded the "
                "times away. Export again, and don't save it there."
            )
        yield Export(
            participant=participant or None,
            fixations=own.assign(task=task or None, onset_ms=in_ms(own["event_id"] - own["event_id"].min())),
            pupil_unit=pupil_unit_of(own),
        )


def toolkit_fixations(raw: RawTable) -> pd.DataFrame:
    pupils = pd.concat([numbers(raw, f"{eye}_pupil_diameter") for eye in EYES], axis=1)
    table = places(raw, START, "fixation_target")
    return table.assign(
        onset_ms=in_ms(table["event_id"]),
        duration_ms=numbers(raw, "duration"),
        x=numbers(raw, "x"),
        y=numbers(raw, "y"),
        pupil=pupils.where(pupils > 0).mean(axis=1),
        word=raw.text("token").replace("WHITESPACE", None) if "token" in raw else None,
    )


def _chosen_run(file: ExportFile, runs: pd.Series) -> str:
    """The export does not say whether two runs are two filters or two recordings."""
    ids = sorted(runs.unique())
    if len(ids) > 1 and file.options.run not in ids:
        raise InputError(
            f"{file.name} has the fixation runs {some(ids)}. Choose one with {argument('Reading.run')}."
        )
    return str(file.options.run) if len(ids) > 1 else ids[0]
