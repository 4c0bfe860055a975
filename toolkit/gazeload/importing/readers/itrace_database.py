"""The SQLite database of iTrace Toolkit."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa

from gazeload.files.raw_table import RawTable
from gazeload.importing.readers.export import Export, ExportFile
from gazeload.importing.readers.itrace_samples import gazes, in_ms, numbers, places, ticks
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES
from gazeload.importing.readers.sample_rows import screen_size
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.notices import some

_TABLES = ("session", "gaze", "ide_context", "fixation_run", "fixation")
_START = "fixation_start_event_time"
_REMEDY = "Give a database that iTrace Toolkit made."


@reader("itrace-toolkit", recognises=lambda file: file.first_bytes.startswith(b"SQLite format 3"))
def read_toolkit_database(file: ExportFile) -> Iterator[Export]:
    tables = _read_tables(file)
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
        samples = _samples(tables, session["session_id"], context)
        fixations = _fixations(file, tables, session, samples)
        yield Export(
            participant=session["participant_id"] if pd.notna(session["participant_id"]) else None,
            samples=None if samples is None else samples.assign(task=session["task_name"]),
            fixations=None if fixations is None else fixations.assign(task=session["task_name"]),
            recording=f"iTrace {session['session_id']}",
            screen=screen_size(session.get("screen_width"), session.get("screen_height")),
            pupil_unit="mm",
        )


def _read_tables(file: ExportFile) -> dict[str, RawTable]:
    journal = file.path.with_name(f"{file.path.name}-wal")
    if journal.is_file() and journal.stat().st_size:
        raise InputError(
            f"{file.name} has changes that are still in {journal.name}. Close iTrace Toolkit first."
        )
    # Without `immutable`, SQLite may write its own files beside the input.
    address = f"{file.path.resolve().as_uri()}?mode=ro&immutable=1"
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


def _samples(tables: dict[str, RawTable], session: str, context: pd.DataFrame | None) -> pd.DataFrame | None:
    if "gaze" not in tables:
        return None
    tables["gaze"].require(["event_time", "session_id"], _REMEDY)
    own = tables["gaze"].only(tables["gaze"].text("session_id") == session)
    if own.frame.empty:
        return None
    samples = gazes(own, "event_time")
    return samples if context is None else samples.merge(context, "left", "event_id")


def _fixations(
    file: ExportFile, tables: dict[str, RawTable], session: pd.Series, samples: pd.DataFrame | None
) -> pd.DataFrame | None:
    if "fixation" not in tables or "fixation_run" not in tables:
        return None
    tables["fixation"].require(["fixation_run_id", _START, "duration"], _REMEDY)
    run = _chosen_run(file, tables["fixation_run"], session)
    own = tables["fixation"].only(tables["fixation"].text("fixation_run_id") == run)
    if own.frame.empty:
        return None
    onsets = in_ms(ticks(own, _START))
    if samples is not None:
        arrivals = samples.assign(arrival=in_ms(samples["event_id"])).sort_values("arrival")
        onsets += np.interp(onsets, arrivals["arrival"], arrivals["time_ms"] - arrivals["arrival"])
    pupils = pd.concat([numbers(own, f"{eye}_pupil_diameter") for eye in EYES], axis=1)
    table = places(own, _START, "fixation_target").drop(columns="event_id")
    return table.assign(
        onset_ms=onsets,
        duration_ms=numbers(own, "duration"),
        x=numbers(own, "x"),
        y=numbers(own, "y"),
        pupil=pupils.where(pupils > 0).mean(axis=1),
        word=own.text("token").replace("WHITESPACE", None) if "token" in own else None,
    )


def _chosen_run(file: ExportFile, table: RawTable, session: pd.Series) -> str | None:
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
