"""Steps that the readers share: finding trials, blanking lost gaze, and reading fixations and headers."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazeload.importing.readers.export import NO_TRIAL, ExportFile
from gazeload.importing.readers.reading_options import EYE_SUFFIXES, EYES, SIGNALS
from gazeload.importing.readers.vendor_table import VendorTable
from gazeload_base.arrays import Ints
from gazeload_base.errors import InputError, argument

PICTURE = r"\.(?:jpe?g|png|bmp|gif|tiff?)"
MEDIA = rf"(?:{PICTURE}|\.(?:avi|mp4|mpe?g|wmv|mov|mkv|webm|pdf|rtf|html?))"
SHOWN_MEDIA = re.compile(rf"(?i)([^\\/]+){MEDIA}$")

_FAR_OFF_SCREEN = 9999


def split_recordings(table: VendorTable, rows: pd.DataFrame) -> Iterator[tuple[str | None, pd.DataFrame]]:
    """Yield the participant and the rows of each recording, where one file holds several."""
    keys = []
    for name in ("participant", "recording"):
        cells = table.text(name).ffill().bfill().fillna("")
        keys.append(cells[rows.index])
    for (participant, _), recording_rows in rows.groupby(keys, sort=False):
        yield participant or None, recording_rows


def trials_by_stimulus(stimuli: pd.Series) -> tuple[pd.Series, pd.DataFrame]:
    """Make a trial of every unbroken run of rows that name a stimulus.

    Returns each row's trial, and the table of trials.
    """
    names = stimuli.fillna("")
    run = (names != names.shift()).cumsum() - 1
    trial = run.where(names != "", NO_TRIAL).astype("int64")
    tasks = names.groupby(trial).first().drop(NO_TRIAL, errors="ignore")
    return trial, tasks.map(without_picture_suffix).to_frame("task")


def spans_between(
    messages: pd.DataFrame, start: re.Pattern[str], end: re.Pattern[str] | None
) -> pd.DataFrame:
    """Find each trial's `start_ms` and `end_ms` among the messages.

    Its `task` is the first group of `start`, if that has one. A trial without an end has an infinite one.
    """
    spans: list[dict[str, object]] = []
    ordered = messages.sort_values("time_ms", kind="stable")
    for time, text in ordered[["time_ms", "text"]].to_numpy():
        opening = start.search(text)
        if opening:
            task = (opening[1] or "").strip() if start.groups else None
            spans.append({"start_ms": time, "end_ms": np.inf, "task": task or None})
        elif end and spans and spans[-1]["end_ms"] == np.inf and end.search(text):
            spans[-1]["end_ms"] = time
    table = pd.DataFrame(spans, columns=["start_ms", "end_ms", "task"])
    return table.astype({"start_ms": float, "end_ms": float, "task": "str"})


def trial_at(spans: pd.DataFrame, times: ArrayLike) -> Ints:
    """Find the span that each time lies in. A span lasts to its end, or to the start of the next."""
    times = np.asarray(times, dtype=float)
    latest = spans["start_ms"].to_numpy().searchsorted(times, "right") - 1
    # A time before the first span has the position -1, and so gets this last end.
    ends = np.append(spans["end_ms"].to_numpy(), -np.inf)
    return np.where(times <= ends[latest], latest, NO_TRIAL)


def without_picture_suffix(name: str) -> str:
    return re.sub(rf"(?i)(?<=.){PICTURE}$", "", name)


def trial_variables(table: VendorTable, trial: pd.Series) -> pd.DataFrame:
    """Read those of the table's variables that have one value in each trial."""
    cells = pd.DataFrame({name: table.raw.text(name) for name in table.variables}, table.raw.frame.index)
    by_trial = cells.loc[trial.index].replace(".", None).groupby(trial)
    values = by_trial.first()
    is_constant = (by_trial.nunique() <= 1).all()
    return values.loc[:, is_constant & values.notna().any()]


def with_variables(trials: pd.DataFrame, variables: pd.DataFrame) -> pd.DataFrame:
    return trials.join(variables.rename(columns={"task": "task_variable"}))


def without_lost_eyes(samples: pd.DataFrame, lost: dict[str, pd.Series]) -> pd.DataFrame:
    """Blank the signals of an eye where its flag says that it was lost, and the mean where both were."""
    samples = samples.copy()
    for eye in EYES:
        samples.loc[lost[eye], samples.columns.intersection([f"{name}_{eye}" for name in SIGNALS])] = np.nan
    samples.loc[lost["left"] & lost["right"], samples.columns.intersection(SIGNALS)] = np.nan
    return samples


def without_marked_gaze(samples: pd.DataFrame, mark: float) -> pd.DataFrame:
    """Blank the gaze points at (mark, mark). One coordinate alone can really have that value."""
    samples = samples.copy()
    for suffix in gaze_suffixes(samples):
        point = [f"x{suffix}", f"y{suffix}"]
        samples.loc[(samples[point] == mark).all(axis=1), point] = np.nan
    return samples


def without_lost_marks(file: ExportFile, rows: pd.DataFrame, origin: str | None = None) -> pd.DataFrame:
    """Find the points that stand for lost gaze where no format tells them, and blank them."""
    rows = rows.copy(deep=False)
    is_centred = (file.options.origin or origin or "").startswith("centre")
    for suffix in gaze_suffixes(rows):
        point = [f"x{suffix}", f"y{suffix}"]
        pupil = f"pupil{suffix}"
        for x, y, is_marked in _lost_marks(rows[f"x{suffix}"], rows[f"y{suffix}"], is_centred):
            rows.loc[is_marked, point] = None
            if pupil in rows:
                rows.loc[is_marked & (rows[pupil] == x), pupil] = None
            file.count("assumed", f"Rows with gaze at exactly ({x:g}, {y:g}), which is lost", is_marked.sum())
    return rows


def _lost_marks(x: pd.Series, y: pd.Series, is_centred: bool) -> Iterator[tuple[float, float, pd.Series]]:
    """Yield each recurring point that is no place, and which rows have it.

    Such a point is (0, 0) or (-1, -1), lies far off any screen, or is nearly the only negative one.
    """
    is_far = (x.abs() >= _FAR_OFF_SCREEN) & (y.abs() >= _FAR_OFF_SCREEN)
    is_corner = (x <= 0) & (y <= 0)
    counts = pd.concat([x, y], axis=1)[is_far | is_corner].value_counts()
    for (mark_x, mark_y), count in counts.head(3).items():
        is_marked = (x == mark_x) & (y == mark_y)
        is_mark = mark_x == mark_y and abs(mark_x) >= 999
        if not is_centred:
            negatives = ((x < 0) | (y < 0)).sum()
            is_usual_mark = mark_x == mark_y and mark_x in (0, -1)
            is_only_negative = mark_x < 0 and count > 0.9 * negatives
            is_mark = is_mark or is_usual_mark or is_only_negative
        if is_mark and (count > 1 or is_far[is_marked].all()):
            yield mark_x, mark_y, is_marked


def gaze_suffixes(table: pd.DataFrame) -> list[str]:
    """List the endings, such as "_left", under which the table has both an x and a y."""
    return [suffix for suffix in EYE_SUFFIXES if f"x{suffix}" in table and f"y{suffix}" in table]


def collapse_fixations(rows: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """Make one row of each fixation, from samples that repeat it under one id.

    `rows` has time_ms and trial, and of a fixation any of onset_ms, duration_ms, x and y. A tracker may
    update those as it goes, so the last counts. Ids may start again, so only neighbours are compared.
    The result also has each fixation's number of `samples`, and the time that they span as `spanned_ms`.
    """
    ids = ids.dropna()
    by_fixation = rows.loc[ids.index].groupby((ids != ids.shift()).cumsum())
    first_time = by_fixation["time_ms"].min()
    spanned = by_fixation["time_ms"].max() - first_time + sampling_interval(rows["time_ms"])
    fixations = by_fixation.last().drop(columns="time_ms")
    return fixations.assign(
        trial=by_fixation["trial"].first(),
        onset_ms=fixations.get("onset_ms", first_time).fillna(first_time),
        duration_ms=fixations.get("duration_ms", spanned).fillna(spanned),
        spanned_ms=spanned,
        samples=by_fixation.size(),
    )


def with_onsets_and_durations(rows: pd.DataFrame) -> pd.DataFrame:
    """Work out `onset_ms` or `duration_ms` where the rows have only the other one and `end_ms`."""
    if "end_ms" not in rows:
        return rows
    if "onset_ms" in rows and "duration_ms" not in rows:
        return rows.assign(duration_ms=rows["end_ms"] - rows["onset_ms"])
    if "duration_ms" in rows and "onset_ms" not in rows:
        return rows.assign(onset_ms=rows["end_ms"] - rows["duration_ms"])
    return rows


def number_runs(marks: pd.Series) -> pd.Series:
    """Number the unbroken runs of one value, as ids for an export that has none. Missing values get none."""
    return (marks != marks.shift()).cumsum().where(marks.notna())


def is_mouse(file: ExportFile, device: str | None) -> bool:
    """Tell whether the recorder's `device` is a mouse that stood in for a tracker, and warn of that."""
    if "mouse" not in (device or "").casefold():
        return False
    file.warn("simulated", "Its gaze was simulated with the mouse, so the study counts as simulated.")
    return True


def fixations_of_one_eye(file: ExportFile, fixations: pd.DataFrame, eyes: pd.Series) -> pd.DataFrame:
    """Keep one eye's fixations in each trial that has both: the chosen eye's, or the better tracked one's."""
    eyes = eyes[fixations.index]
    if eyes.isna().all():
        return fixations
    eye = file.options.eye or fixations["duration_ms"].groupby(eyes).sum().idxmax()
    if eye not in set(eyes):
        raise InputError(
            f"{file.name} has no fixations of the {eye} eye. Leave out {argument('Reading.eye')}."
        )
    is_chosen = eyes == eye
    is_kept = is_chosen | ~is_chosen.groupby(fixations["trial"]).transform("any")
    what = f"The other eye's fixations ({argument('Reading.eye')} chooses the eye)"
    file.drop(is_kept.index[~is_kept], what)
    return fixations[is_kept]


def sampling_interval(times: pd.Series) -> float:
    """Measure the median step between these times. It is 0 if they never rise."""
    return positive_median(times.diff()) or 0.0


def positive_median(values: pd.Series) -> float | None:
    """Take the median of the values above 0, if there are any."""
    positive = values[values > 0]
    return float(positive.median()) if len(positive) else None


def messages_of(times: pd.Series, texts: pd.Series) -> pd.DataFrame:
    """Make the table of messages from those rows of `times` that have a text."""
    return pd.DataFrame({"time_ms": times, "text": texts[times.index]}).dropna()


def split_points(cells: pd.Series) -> pd.DataFrame:
    """Split points such as (0.2, 0.3) into two columns of numbers, named 0 and 1."""
    pairs = cells.str.extract(r"^[(\[]?\s*([^,;\s]+)[,;\s]+([^,;\s)\]]+)")
    return pairs.apply(pd.to_numeric, errors="coerce").astype(float)


def screen_size(width: object, height: object) -> tuple[int, int] | None:
    """Make a size in whole pixels, if both sides are plausible numbers."""
    sides = pd.to_numeric(pd.Series([width, height]), errors="coerce")
    if not sides.between(1, 10**5).all():
        return None
    return round(sides[0]), round(sides[1])


def text_in_head(file: ExportFile, pattern: str) -> str | None:
    """Read the pattern's group from the start of the file, such as a participant's name in a preamble."""
    match = re.search(pattern, file.head)
    return match[1].strip() if match else None


def screen_in_head(file: ExportFile, pattern: str) -> tuple[int, int] | None:
    """Read the screen's size from the pattern's two groups at the start of the file."""
    match = re.search(pattern, file.head)
    return screen_size(*match.groups()) if match else None
