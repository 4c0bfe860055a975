"""Any table of samples or fixations, under our column names or through a mapping."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import Export, ExportFile, NoRecordingError
from gazeload.importing.readers.reader_registry import PLAIN_TABLE, reader
from gazeload.importing.readers.reading_options import (
    COLUMNS,
    EYE_SIGNALS,
    EYE_SUFFIXES,
    EYES,
    MS_PER_UNIT,
    SIGNALS,
)
from gazeload.importing.readers.sample_rows import (
    collapse_fixations,
    messages_of,
    pairs_in,
    trial_variables,
    with_variables,
)
from gazeload.importing.readers.vendor_table import (
    VendorTable,
    has_header,
    match_headers,
    parse_vendor_table,
    squashed,
)
from gazeload.io.raw_table import RawTable
from gazeload.io.table_reading import read_table
from gazeload_base.errors import InputError, argument

_FIXATION, _OTHER_EVENT = (
    r"(e?fix|fixation|visual intake)s?([ _-]?(l|r|left|right))?",
    r"e?(sacc|saccade|blink)s?([ _-]?\w+)?",
)
_EYE_WORDS = {"l": "left", "left": "left", "r": "right", "right": "right"}
_FAR_OFF_SCREEN = 9999


def is_fixation(file: ExportFile, table: VendorTable) -> pd.Series:
    """Which rows belong to fixations, where some column tells them from saccades and blinks."""
    for header in table.variables:
        words = table.raw.text(header).str.casefold()
        kinds = pd.Series(words.dropna().unique(), dtype="str")
        if kinds.str.fullmatch(_FIXATION).any() and kinds.str.fullmatch(_OTHER_EVENT).any():
            flags = words.str.fullmatch(_FIXATION)
            file.pass_over((~flags).sum(), f"Rows that by the column '{header}' are not of fixations")
            return flags
    return pd.Series(True, table.raw.frame.index)


def eye_of_rows(table: VendorTable) -> pd.Series | None:
    """Each row's eye, where a column names both."""
    for header in table.variables:
        words = table.raw.text(header).str.casefold()
        if "eye" not in header.casefold():
            words = words.where(words.str.fullmatch(_FIXATION)).str.extract(r"[ _-](\w+)$")[0]
        if (eyes := words.map(_EYE_WORDS)).nunique() == len(EYES):
            return eyes
    return None


def of_one_eye(file: ExportFile, fixations: pd.DataFrame, eyes: pd.Series) -> pd.DataFrame:
    """In a trial that has both eyes' fixations: the chosen eye's, or else the better tracked one's."""
    eyes = eyes[fixations.index]
    if eyes.isna().all():
        return fixations
    eye = file.options.eye or fixations["duration_ms"].groupby(eyes).sum().idxmax()
    if eye not in set(eyes):
        raise InputError(
            f"{file.name} has no fixations of the {eye} eye. Leave out {argument('Reading.eye')}."
        )
    kept = (eyes == eye) | ~(eyes == eye).groupby(fixations["trial"]).transform("any")
    file.drop(kept.index[~kept], f"The other eye's fixations ({argument('Reading.eye')} chooses the eye)")
    return fixations[kept]


def with_both_eyes(samples: pd.DataFrame, eyes: pd.Series) -> pd.DataFrame:
    """Rows for each eye become columns for each. An eye takes the other's time, if that is near enough."""
    eyes, signals = eyes[samples.index], list(samples.columns.intersection(SIGNALS))
    left, right = (
        samples[eyes == eye]
        .rename(columns={name: f"{name}_{eye}" for name in signals})
        .sort_values("time_ms")
        for eye in EYES
    )
    is_paired = left["trial"].isin(right["trial"])
    reach = left["time_ms"].groupby(left["trial"]).diff().median()
    other = right[["time_ms", "trial", *(f"{name}_right" for name in signals)]]
    both = pd.merge_asof(
        left[is_paired],
        other,
        on="time_ms",
        by="trial",
        direction="nearest",
        tolerance=reach / 2 if reach > 0 else None,
    )
    alone = right[~right["trial"].isin(left["trial"])]
    return pd.concat([both.set_axis(left.index[is_paired]), left[~is_paired], alone]).sort_index()


def without_lost_marks(file: ExportFile, rows: pd.DataFrame, origin: str | None = None) -> pd.DataFrame:
    """Blank each recurring point that is no place: (0, 0), far off any screen, or the only negative one."""
    rows, is_centred = rows.copy(deep=False), (file.options.origin or origin or "").startswith("centre")
    for end in EYE_SUFFIXES:
        if not {f"x{end}", f"y{end}"} <= set(rows):
            continue
        x, y = rows[f"x{end}"], rows[f"y{end}"]
        is_far, is_corner = (x.abs() >= _FAR_OFF_SCREEN) & (y.abs() >= _FAR_OFF_SCREEN), (x <= 0) & (y <= 0)
        counts = pd.concat([x, y], axis=1)[is_far | is_corner].value_counts()
        for (across, down), count in counts.head(3).items():
            at, negatives = (x == across) & (y == down), ((x < 0) | (y < 0)).sum()
            is_round = across == down and ((across in (0, -1) and not is_centred) or abs(across) >= 999)
            if (is_round or (across < 0 and count > 0.9 * negatives and not is_centred)) and (
                count > 1 or is_far[at].all()
            ):
                rows.loc[at, [f"x{end}", f"y{end}"]] = None
                if f"pupil{end}" in rows:
                    rows.loc[at & (rows[f"pupil{end}"] == across), f"pupil{end}"] = None
                file.count(
                    "assumed", f"Rows with gaze at exactly ({across:g}, {down:g}), which is lost", count
                )
    return rows


TIMES = ("time_ms", "onset_ms", "duration_ms", "end_ms")

_UNIT_WORDS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|milliseconds?",
    "us": "[u\N{GREEK SMALL LETTER MU}]s|usecs?|microseconds?",
    "ns": "ns|nanoseconds?",
}

# A typical fixation's duration, and the time from one onset to the next as a multiple of it.
_DURATIONS_MS, _STEPS = (20, 5000), (0.2, 100)


def in_milliseconds(file: ExportFile, table: VendorTable, rows: pd.DataFrame) -> pd.DataFrame:
    """A header's unit counts first, and then the user's. Onsets and durations must also fit each other."""
    stated = {
        name: "ms" if _is_clock(table, name) else _unit_in(table.headers[name], name)
        for name in TIMES
        if name in rows
    }
    units = {name: unit or file.options.time_unit or "ms" for name, unit in stated.items()}
    if "onset_ms" in rows and "duration_ms" in rows:
        duration, steps = rows["duration_ms"].median(), rows["onset_ms"].diff()
        if (
            not stated["duration_ms"]
            and not _is_within(duration, units["duration_ms"], _DURATIONS_MS)
            and _is_within(duration, "ms", _DURATIONS_MS)
        ):
            units["duration_ms"] = "ms"
            file.note(
                "assumed", f"By their size, the durations in '{table.headers['duration_ms']}' are in ms."
            )
        step = steps[steps > 0].median() / (duration * MS_PER_UNIT[units["duration_ms"]] or 1)
        fitting = [unit for unit in MS_PER_UNIT if _is_within(step, unit, _STEPS)]
        is_own_name = squashed(table.headers["onset_ms"]) == "onsetms"
        if not (stated["onset_ms"] or is_own_name) and fitting and units["onset_ms"] not in fitting:
            units |= {name: fitting[0] for name in ("onset_ms", "end_ms") if name in units}
            file.note(
                "assumed",
                f"To fit the durations, the onsets in '{table.headers['onset_ms']}' are in {fitting[0]}.",
            )
    return rows.assign(**{name: rows[name] * MS_PER_UNIT[unit] for name, unit in units.items()})


def clock_times(table: VendorTable, name: str) -> pd.Series | None:
    """Milliseconds from times of day, with or without their date, if the column holds such."""
    if not _is_clock(table, name):
        return None
    cells = table.text(name).str.replace(",", ".")
    dated = cells.where(cells.str.match(r"\d{4}-"), "1970-01-01 " + cells)
    times = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
    table.reject(times.isna() & cells.notna(), name, "is not a time such as 2024-03-01 10:00:00.020.")
    return (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(1, "ms")


def _is_clock(table: VendorTable, name: str) -> bool:
    first = table.raw.frame[table.headers[name]].head(5).astype("str")
    return bool(first.str.match(r"\s*(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d").any())


def _unit_in(header: str, ours: str) -> str | None:
    """Our own names end in "ms" whatever the user has put there."""
    if squashed(header) == squashed(ours):
        return None
    found = (
        unit
        for unit, words in _UNIT_WORDS.items()
        if re.search(rf"[\s_(\[.]({words})[)\]]?$", header.casefold())
    )
    return next(found, None)


def _is_within(value: float, unit: str, limits: tuple[float, float]) -> bool:
    return bool(limits[0] <= value * MS_PER_UNIT[unit] <= limits[1])


_SPELLINGS = {name: squashed(name) for name in COLUMNS}

_NUMBERS = (*TIMES, *SIGNALS, *EYE_SIGNALS, "line", "column")

_PEEK = 1000

_FIXATION_TIMES = ["onset_ms", "duration_ms"]


def _is_table(file: ExportFile) -> bool:
    times = [re.escape(squashed(file.options.columns.get(name, name))) for name in TIMES]
    if file.first_bytes.startswith(b"PAR1"):
        return True
    return any(has_header(file, pattern) for pattern in times[:2])


@reader(PLAIN_TABLE, recognises=_is_table)
def read_plain_table(file: ExportFile) -> Iterator[Export]:
    return table_exports(file)


def table_exports(file: ExportFile, showing: str | None = None) -> Iterator[Export]:
    """`showing` is the header of a column that tells a task's repeats apart."""
    table = _open(file)
    of_fixations = is_fixation(file, table)
    table = table if "time_ms" in table else table.only(of_fixations)
    rows, eyes = _typed(file, table), eye_of_rows(table)
    # Pupil Labs' software names its fractions so, and counts them from the bottom.
    is_pupil_labs = squashed(table.headers.get("x", "")) == "normposx"
    for name in ("participant", "task"):
        if name in table:
            table.reject(
                table.text(name).isna(), name, f"is empty, but every row needs a {name}. Fill it in."
            )
    tasks, participants = table.text("task").fillna(""), table.text("participant").fillna("")
    used = set(table.variables)
    for participant, part in rows.groupby(participants, sort=False):
        keys = [tasks, *([table.raw.text(showing).fillna("")] if showing else [])]
        part = part.assign(trial=part.groupby([one[part.index] for one in keys], sort=False).ngroup())
        names = tasks[part.index].groupby(part["trial"]).first().rename_axis(None)
        variables = trial_variables(table, part["trial"])
        used &= set(variables)
        trials = with_variables(pd.DataFrame({"task": names.where(names != "")}), variables)
        samples, fixations = _samples_and_fixations(table, part, of_fixations)
        if eyes is not None and samples is not None:
            own = eyes[part.index]
            one_eye = part[own == (file.options.eye or own.mode()[0])]
            samples = with_both_eyes(samples, eyes)
            file.pass_over(len(part) - len(samples), "Rows of the second eye, which join those of the first")
            fixations = _samples_and_fixations(table, one_eye, of_fixations)[1]
        elif eyes is not None and fixations is not None:
            fixations = of_one_eye(file, fixations, eyes)
        yield Export(
            participant=participant or None,
            samples=samples,
            fixations=fixations,
            trials=trials,
            messages=messages_of(part["time_ms"], table.text("message")) if "time_ms" in part else None,
            origin="bottom-left" if is_pupil_labs else None,
        )
    if unused := [name for name in table.variables if name not in used]:
        file.note("dropped", f"Columns that are empty, or change within a trial: {', '.join(unused)}.")


def _open(file: ExportFile) -> VendorTable:
    mapped = [theirs for ours, theirs in file.options.columns.items() if ours in (*SIGNALS, *EYE_SIGNALS)]
    mapped = mapped or [theirs for ours, theirs in file.options.columns.items() if ours in TIMES]
    try:
        return _parsed(file)
    except InputError as error:
        # A response log may lie among the exports, and share their column of times.
        if file.head and mapped and not any(has_header(file, re.escape(squashed(name))) for name in mapped):
            raise NoRecordingError(str(error)) from None
        raise


def _parsed(file: ExportFile) -> VendorTable:
    if not file.first_bytes.startswith(b"PAR1"):
        return parse_vendor_table(
            file.text(), file.name, _SPELLINGS, file.options.columns, list, unescaped_quotes=False
        )
    raw: RawTable = read_table(file.path, ())
    cells = list(raw.frame)
    headers = match_headers(cells, _SPELLINGS, file.options.columns, file.name)
    return VendorTable(raw, headers, [name for name in cells if name not in headers.values()], cells)


def _typed(file: ExportFile, table: VendorTable) -> pd.DataFrame:
    """People type and save such tables, so their numbers get the full scrutiny."""
    columns = {name: _numbers(table, name) for name in _NUMBERS if name in table}
    for name in (name for name in list(columns) if name[0] == "x" and f"y{name[1:]}" not in table):
        if (pairs := _pairs(table, name)) is not None:
            columns[f"y{name[1:]}"] = pairs[1]
    rows = pd.DataFrame(columns, table.raw.frame.index).replace([np.inf, -np.inf], np.nan)
    rows = in_milliseconds(file, table, rows)
    if "onset_ms" in rows and "end_ms" in rows and "duration_ms" not in rows:
        rows["duration_ms"] = rows["end_ms"] - rows["onset_ms"]
    if "time_ms" not in rows and not set(_FIXATION_TIMES) <= set(rows):
        raise InputError(
            f"{file.name} needs time_ms for samples, or onset_ms and duration_ms for fixations. It has: "
            f"{', '.join(table.all_headers)}. Name yours, as in "
            f"{argument('Reading.columns', {'time_ms': 'Time'})}."
        )
    time = "time_ms" if "time_ms" in rows else "onset_ms"
    table.reject(
        rows[time].isna(), time, "is not a time, but every row needs one. Correct or remove the row."
    )
    signals = rows.columns.intersection([*SIGNALS, *EYE_SIGNALS])
    is_marked = rows[signals].isin(file.options.missing)
    rows[signals] = rows[signals].mask(is_marked)
    if count := int(is_marked.any(axis=1).sum()):
        file.has_marked_rows = True
        file.note("read", f"{argument('Reading.missing')} marks lost gaze in {count:,} rows.")
    rows = without_lost_marks(file, rows)
    return rows.assign(**{name: table.text(name) for name in ("file", "word", "event_id") if name in table})


def _numbers(table: VendorTable, name: str) -> pd.Series:
    """A place may be the first of a pair, and a time may be a time of day."""
    if name[0] in "xy" and (pairs := _pairs(table, name)) is not None:
        return pairs[int(name[0] == "y")]
    if name in TIMES and (times := clock_times(table, name)) is not None:
        return times
    return table.raw.numbers(table.headers[name])


def _pairs(table: VendorTable, name: str) -> pd.DataFrame | None:
    cells = table.raw.frame[table.headers[name]]
    if not cells.head(_PEEK).astype("str").str.match(r"\s*[(\[]").any():
        return None
    return pairs_in(table.text(name))


def _samples_and_fixations(
    table: VendorTable, rows: pd.DataFrame, of_fixations: pd.Series
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    if "time_ms" not in rows:
        return None, rows
    samples = rows.drop(columns=_FIXATION_TIMES, errors="ignore")
    if "fixation" not in table and "onset_ms" not in rows:
        return samples, None
    ids = table.text("fixation")[rows.index] if "fixation" in table else rows["onset_ms"].astype("str")
    ids = ids.where(~ids.str.fullmatch(r"(?i)-1(\.0)?|na|nan|\.") & of_fixations[ids.index])
    rows = rows.sort_values(["trial", "time_ms"])
    stated = rows.filter(["time_ms", "trial", *_FIXATION_TIMES])
    return samples, collapse_fixations(stated, (ids + "/" + rows["trial"].astype("str"))[rows.index])
