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
    pupil_unit_of,
    read_gazes,
    read_places,
    read_ticks,
    tab_sizes,
    ticks_to_ms,
)
from gazeload.importing.readers.reader_registry import reader
from gazeload.importing.readers.reading_options import EYES
from gazeload.importing.readers.sample_rows import screen_size
from gazeload.importing.readers.vendor_table import finite_numbers, has_header
from gazeload.io.raw_table import RawTable, name_lookup
from gazeload.io.table_reading import parse_text
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

_START = "fixation_start_event_time"
_COLUMNS = (
    _START,
    "duration",
    "fixation_run_id",
    "participant",
    "task",
    "x",
    "y",
    "token",
    "fixation_target",
)
_TABLES = ("session", "gaze", "ide_context", "fixation_run", "fixation")
_REMEDY = "Give a database that iTrace Toolkit made."


@reader("itrace-toolkit", recognises=lambda file: file.first_bytes.startswith(b"SQLite format 3"))
def read_toolkit_database(file: ExportFile) -> Iterator[Export]:
    """Read a recording for each session in the database."""
    tables = _read_tables(file)
    if "session" not in tables and "fixation" in tables:
        # The Toolkit exports the fixations that a query found as a database of their own.
        yield from _exported_fixations(file, tables["fixation"])
        return
    if "session" not in tables:
        raise InputError(f"{file.name} has no table 'session' with rows. {_REMEDY}")
    raw = tables["session"]
    raw.require(["session_id", "participant_id", "task_name"], _REMEDY)
    sessions = pd.DataFrame({column: raw.text(column) for column in raw.frame})
    places = None
    if "ide_context" in tables:
        tables["ide_context"].require(["event_time"], _REMEDY)
        places = read_places(tables["ide_context"], "event_time")
        places = places.dropna(subset="line").drop_duplicates("event_id")
    for _, session in sessions.iterrows():
        yield _read_session(file, tables, session, places)


@reader("itrace-export", recognises=lambda file: has_header(file, "fixationstarteventtime", "duration"))
def read_toolkit_export(file: ExportFile) -> Iterator[Export]:
    """Read the fixations that the Toolkit exports as text."""
    aliases = {"participant": "participant_id", "task": "task_name", **file.options.columns}
    raw = parse_text(file.content(), file.name, name_lookup(_COLUMNS, aliases), True)
    yield from _exported_fixations(file, raw)


def database_uri(path: PurePath) -> str:
    """Write a path as SQLite's URI. That may have no host, so that of a Windows share goes into its path."""
    posix_path = path.as_posix()
    if not posix_path.startswith("/"):
        posix_path = f"/{posix_path}"
    return "file://" + quote(posix_path, "/:")


def _read_tables(file: ExportFile) -> dict[str, RawTable]:
    """Read those of the Toolkit's tables that have rows, without touching the file."""
    journal = file.path.with_name(f"{file.path.name}-wal")
    if journal.is_file() and journal.stat().st_size:
        raise InputError(
            f"{file.name} has changes that are still in {journal.name}. Close iTrace Toolkit first."
        )
    # Without `immutable`, SQLite may write its own files beside the input.
    uri = f"{database_uri(file.path.resolve())}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            rows = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            present = {name for (name,) in rows}
            frames = {name: _read_as_text(database, name) for name in _TABLES if name in present}
    except (sqlite3.Error, UnicodeError, pa.ArrowException) as error:
        raise InputError(f"{file.name} can't be read as a database: {error}. Restore it.") from error
    return {
        name: RawTable.as_named(frame, f"{file.name}, table {name}")
        for name, frame in frames.items()
        if len(frame)
    }


def _read_as_text(database: sqlite3.Connection, table: str) -> pd.DataFrame:
    """Read every cell as text, as pandas would turn large ids beside a NULL into floats."""
    names = [name for _, name, *_ in database.execute(f"PRAGMA table_info({table})") if name.isidentifier()]
    cells = ", ".join(f'CAST("{name}" AS TEXT) AS "{name}"' for name in names)
    parts = pd.read_sql_query(f"SELECT {cells} FROM {table}", database, chunksize=50_000, dtype="str")
    frame = pd.concat(parts, ignore_index=True)
    return frame.set_axis(frame.index + 1)


def _read_session(
    file: ExportFile, tables: dict[str, RawTable], session: pd.Series, places: pd.DataFrame | None
) -> Export:
    """Read one session. `places` has the line, column and file of the gazes of all sessions."""
    export = Export(
        participant=session["participant_id"] if pd.notna(session["participant_id"]) else None,
        recording=f"iTrace {session['session_id']}",
        screen=screen_size(session.get("screen_width"), session.get("screen_height")),
        tab_sizes=tab_sizes(places),
    )
    gazes = _session_gazes(tables, session["session_id"])
    if gazes is not None:
        samples = read_gazes(gazes, "event_time")
        if places is not None:
            samples = samples.merge(places, "left", "event_id")
        export.samples = samples.assign(task=session["task_name"])
    fixations = _session_fixations(file, tables, session, export.samples, places)
    if fixations is not None:
        export.fixations = fixations.assign(task=session["task_name"])
    if gazes is not None:
        export.distance_mm = distance_of(gazes)
    if export.tables():
        export.pupil_unit = pupil_unit_of(export.tables()[0])
    return export


def _session_gazes(tables: dict[str, RawTable], session_id: str) -> RawTable | None:
    if "gaze" not in tables:
        return None
    gazes = tables["gaze"]
    gazes.require(["event_time", "session_id"], _REMEDY)
    gazes = gazes.only(gazes.text("session_id") == session_id)
    return None if gazes.frame.empty else gazes


def _session_fixations(
    file: ExportFile,
    tables: dict[str, RawTable],
    session: pd.Series,
    samples: pd.DataFrame | None,
    places: pd.DataFrame | None,
) -> pd.DataFrame | None:
    """Read the fixations of one of a session's runs, on the clock of its samples."""
    if "fixation" not in tables or "fixation_run" not in tables:
        return None
    raw = tables["fixation"]
    raw.require(["fixation_run_id", _START, "duration"], _REMEDY)
    run_id = _choose_session_run(file, tables["fixation_run"], session)
    raw = raw.only(raw.text("fixation_run_id") == run_id)
    if raw.frame.empty:
        return None
    fixations = _read_fixations(raw)
    if places is not None and len(places):
        fixations = _with_full_paths(fixations, places)
    if samples is None:
        return fixations
    arrivals = samples.assign(arrival=ticks_to_ms(samples["event_id"])).sort_values("arrival")
    delays = arrivals["time_ms"] - arrivals["arrival"]
    fixations["onset_ms"] += np.interp(fixations["onset_ms"], arrivals["arrival"], delays)
    # The Toolkit counts a lost eye as 0 in a fixation's mean, so the samples know the pupil better.
    return fixations.drop(columns="pupil") if pupil_unit_of(samples) else fixations


def _choose_session_run(file: ExportFile, table: RawTable, session: pd.Series) -> str | None:
    """Choose the latest of a session's runs that fit `Reading.run`.

    Each run is another filter's view of the same gazes, so they are never pooled.
    """
    table.require(["fixation_run_id", "session_id", "filter"], _REMEDY)
    ids = read_ticks(table, "fixation_run_id")
    runs = pd.DataFrame({"id": ids, "filter": table.text("filter").fillna("")})
    runs = runs[table.text("session_id") == session["session_id"]].sort_values("id").astype("str")
    if runs.empty:
        return None
    wanted = file.options.run
    candidates = runs
    if wanted is not None:
        has_filter = runs["filter"].str.casefold().str.startswith(wanted.casefold())
        candidates = runs[(runs["id"] == wanted) | has_filter]
    if candidates.empty:
        raise InputError(
            f"{file.name} has no fixation run '{wanted}' for "
            f"{session['participant_id']}/{session['task_name']}. "
            f"It has: {some(runs['id'] + ' (' + runs['filter'] + ')')}."
        )
    latest = candidates.iloc[-1]
    if len(candidates) > 1:
        file.note(
            "assumed",
            f"Of several fixation runs of one recording, the latest is used ({latest['filter']}). "
            f"{argument('Reading.run')} chooses by id or filter.",
        )
    return latest["id"]


def _with_full_paths(fixations: pd.DataFrame, places: pd.DataFrame) -> pd.DataFrame:
    """Give each fixation, which has only its file's name, the path of the nearest gaze on such a file.

    That gaze also tells whether the editor counts its columns from 0.
    """
    file_names = places["file"].str.replace(r".*[\\/]", "", regex=True)
    gazes = places.assign(name=file_names).dropna(subset="name").sort_values("event_id")
    half_durations = (fixations["duration_ms"].fillna(0) * TICKS_PER_MS / 2).astype("int64")
    middles = pd.DataFrame(
        {
            "event_id": fixations["event_id"] + half_durations,
            "name": fixations["file"].map(unquote, "ignore").astype("str"),
        }
    ).sort_values("event_id")
    nearest = pd.merge_asof(middles, gazes, on="event_id", by="name", direction="nearest")
    nearest = nearest.set_axis(middles.index)
    return fixations.assign(
        file=nearest["file"].fillna(fixations["file"]),
        column=fixations["column"] + nearest["first_column"].eq(0),
    )


def _exported_fixations(file: ExportFile, raw: RawTable) -> Iterator[Export]:
    """Make a recording of each participant's fixations on each task."""
    raw.require([_START, "duration"], "Export the fixations from iTrace Toolkit again.")
    if raw.frame.empty:
        raise NoRecordingError(f"{file.name} has a header but no rows. Export it again.")
    keys = pd.DataFrame(index=raw.frame.index)
    for name in ("participant", "task", "fixation_run_id"):
        keys[name] = raw.text(name).fillna("") if name in raw else ""
    all_fixations = _read_fixations(raw)
    for (participant, task), run_ids in keys.groupby(["participant", "task"])["fixation_run_id"]:
        is_chosen = run_ids == _choose_exported_run(file, run_ids)
        fixations = all_fixations.loc[run_ids.index[is_chosen]]
        file.pass_over(len(run_ids) - len(fixations), "Fixations of other runs")
        starts = fixations["event_id"]
        if starts.duplicated().any():
            raise InputError(
                f"{file.name}: several fixations have one start time, as when a spreadsheet has rounded the "
                "times away. Export again, and don't save it there."
            )
        yield Export(
            participant=participant or None,
            fixations=fixations.assign(task=task or None, onset_ms=ticks_to_ms(starts - starts.min())),
            pupil_unit=pupil_unit_of(fixations),
        )


def _choose_exported_run(file: ExportFile, run_ids: pd.Series) -> str:
    """Take the only run, or else the user's. An export does not say if two runs are two recordings."""
    ids = sorted(run_ids.unique())
    if len(ids) == 1:
        return ids[0]
    if file.options.run not in ids:
        raise InputError(
            f"{file.name} has the fixation runs {some(ids)}. Choose one with {argument('Reading.run')}."
        )
    return str(file.options.run)


def _read_fixations(raw: RawTable) -> pd.DataFrame:
    """Read the Toolkit's columns of fixations, which are the same in its database and its exports."""
    pupils = pd.concat([finite_numbers(raw, f"{eye}_pupil_diameter") for eye in EYES], axis=1)
    places = read_places(raw, _START, "fixation_target")
    return places.assign(
        onset_ms=ticks_to_ms(places["event_id"]),
        duration_ms=finite_numbers(raw, "duration"),
        x=finite_numbers(raw, "x"),
        y=finite_numbers(raw, "y"),
        pupil=pupils.where(pupils > 0).mean(axis=1),
        word=raw.text("token").replace("WHITESPACE", None) if "token" in raw else None,
    )
