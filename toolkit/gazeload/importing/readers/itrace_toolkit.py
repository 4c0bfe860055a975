"""The database of iTrace Toolkit, and the fixations that it exports."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import PurePath
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError
from gazeload.importing.readers.itrace import (
    TICKS_PER_MS,
    distance_of,
    gazes,
    in_ms,
    numbers,
    places,
    pupil_unit_of,
    tab_sizes,
    ticks,
)
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES
from gazeload.importing.readers.sample_rows import screen_size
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


_TABLES = ("session", "gaze", "ide_context", "fixation_run", "fixation")

_REMEDY = "Give a database that iTrace Toolkit made."


@reader("itrace-toolkit", recognises=lambda file: file.first_bytes.startswith(b"SQLite format 3"))
def read_toolkit_database(file: ExportFile) -> Iterator[Export]:
    tables = _read_tables(file)
    if "session" not in tables and "fixation" in tables:
        # The Toolkit exports the fixations that a query found as a database of their own.
        yield from exported_fixations(file, tables["fixation"])
        return
    if "session" not in tables:
        raise InputError(f"{file.name} has no table 'session' with rows. {_REMEDY}")
    sessions = tables["session"]
    sessions.require(["session_id", "participant_id", "task_name"], _REMEDY)
    facts = pd.DataFrame({column: sessions.text(column) for column in sessions.frame})
    context = None
    if "ide_context" in tables:
        tables["ide_context"].require(["event_time"], _REMEDY)
        context = (
            places(tables["ide_context"], "event_time").dropna(subset="line").drop_duplicates("event_id")
        )
    for _, session in facts.iterrows():
        own = _gazes_of(tables, session["session_id"])
        samples = None if own is None else gazes(own, "event_time")
        samples = (
            samples if samples is None or context is None else samples.merge(context, "left", "event_id")
        )
        fixations = _fixations(file, tables, session, samples, context)
        yield Export(
            participant=session["participant_id"] if pd.notna(session["participant_id"]) else None,
            samples=None if samples is None else samples.assign(task=session["task_name"]),
            fixations=None if fixations is None else fixations.assign(task=session["task_name"]),
            recording=f"iTrace {session['session_id']}",
            screen=screen_size(session.get("screen_width"), session.get("screen_height")),
            distance_mm=None if own is None else distance_of(own),
            pupil_unit=next((pupil_unit_of(one) for one in (samples, fixations) if one is not None), None),
            tab_sizes=tab_sizes(context),
        )


def database_uri(path: PurePath) -> str:
    """SQLite refuses a host in a URI, so that of a Windows share goes into the path."""
    return "file://" + quote(
        path.as_posix() if path.as_posix().startswith("/") else f"/{path.as_posix()}", "/:"
    )


def _read_tables(file: ExportFile) -> dict[str, RawTable]:
    journal = file.path.with_name(f"{file.path.name}-wal")
    if journal.is_file() and journal.stat().st_size:
        raise InputError(
            f"{file.name} has changes that are still in {journal.name}. Close iTrace Toolkit first."
        )
    # Without `immutable`, SQLite may write its own files beside the input.
    address = f"{database_uri(file.path.resolve())}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            present = {
                name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            }
            frames = {name: _as_text(database, name) for name in _TABLES if name in present}
    except (sqlite3.Error, UnicodeError, pa.ArrowException) as error:
        raise InputError(f"{file.name} can't be read as a database: {error}. Restore it.") from error
    return {
        name: RawTable.as_named(frame, f"{file.name}, table {name}")
        for name, frame in frames.items()
        if len(frame)
    }


def _as_text(database: sqlite3.Connection, table: str) -> pd.DataFrame:
    """SQLite types each cell by itself, and pandas would turn large ids beside a NULL into floats."""
    names = [name for _, name, *_ in database.execute(f"PRAGMA table_info({table})") if name.isidentifier()]
    cells = ", ".join(f'CAST("{name}" AS TEXT) AS "{name}"' for name in names)
    parts = pd.read_sql_query(f"SELECT {cells} FROM {table}", database, chunksize=50_000, dtype="str")
    frame = pd.concat(parts, ignore_index=True)
    return frame.set_axis(frame.index + 1)


def _gazes_of(tables: dict[str, RawTable], session: str) -> RawTable | None:
    if "gaze" not in tables:
        return None
    tables["gaze"].require(["event_time", "session_id"], _REMEDY)
    own = tables["gaze"].only(tables["gaze"].text("session_id") == session)
    return None if own.frame.empty else own


def _fixations(
    file: ExportFile,
    tables: dict[str, RawTable],
    session: pd.Series,
    samples: pd.DataFrame | None,
    context: pd.DataFrame | None,
) -> pd.DataFrame | None:
    if "fixation" not in tables or "fixation_run" not in tables:
        return None
    tables["fixation"].require(["fixation_run_id", START, "duration"], _REMEDY)
    run = _itrace_database_chosen_run(file, tables["fixation_run"], session)
    own = tables["fixation"].only(tables["fixation"].text("fixation_run_id") == run)
    if own.frame.empty:
        return None
    fixations = toolkit_fixations(own)
    if context is not None and len(context):
        fixations = _as_in_context(fixations, context)
    if samples is not None:
        arrivals = samples.assign(arrival=in_ms(samples["event_id"])).sort_values("arrival")
        delays = arrivals["time_ms"] - arrivals["arrival"]
        fixations["onset_ms"] += np.interp(fixations["onset_ms"], arrivals["arrival"], delays)
    # The Toolkit counts a lost eye as 0 in a fixation's mean, so the samples know the pupil better.
    return fixations.drop(columns=["pupil"] if samples is not None and pupil_unit_of(samples) else [])


def _as_in_context(fixations: pd.DataFrame, context: pd.DataFrame) -> pd.DataFrame:
    """A fixation has only its file's name. The nearest gaze on such a file has the path and the editor."""
    named = context.assign(name=context["file"].str.replace(r".*[\\/]", "", regex=True)).dropna(subset="name")
    middles = fixations["event_id"] + (fixations["duration_ms"].fillna(0) * TICKS_PER_MS / 2).astype("int64")
    keys = pd.DataFrame(
        {"event_id": middles, "name": fixations["file"].map(unquote, "ignore").astype("str")}
    ).sort_values("event_id")
    near = pd.merge_asof(
        keys, named.sort_values("event_id"), on="event_id", by="name", direction="nearest"
    ).set_axis(keys.index)
    return fixations.assign(
        file=near["file"].fillna(fixations["file"]), column=fixations["column"] + near["first_column"].eq(0)
    )


def _itrace_database_chosen_run(file: ExportFile, table: RawTable, session: pd.Series) -> str | None:
    """Each run is another filter's view of the same gazes, so they are never pooled."""
    table.require(["fixation_run_id", "session_id", "filter"], _REMEDY)
    runs = pd.DataFrame({"id": ticks(table, "fixation_run_id"), "filter": table.text("filter").fillna("")})
    runs = runs[table.text("session_id") == session["session_id"]].sort_values("id").astype("str")
    if runs.empty:
        return None
    chosen, wanted = runs, file.options.run
    if wanted is not None:
        chosen = runs[
            (runs["id"] == wanted) | runs["filter"].str.casefold().str.startswith(wanted.casefold())
        ]
    if chosen.empty:
        raise InputError(
            f"{file.name} has no fixation run '{wanted}' for "
            f"{session['participant_id']}/{session['task_name']}. "
            f"It has: {some(runs['id'] + ' (' + runs['filter'] + ')')}."
        )
    if len(chosen) > 1:
        file.note(
            "assumed",
            f"Of several fixation runs of one recording, the latest is used ({chosen['filter'].iloc[-1]}). "
            f"{argument('Reading.run')} chooses by id or filter.",
        )
    return chosen["id"].iloc[-1]
