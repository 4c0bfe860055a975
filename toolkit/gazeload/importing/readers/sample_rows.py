"""Steps shared by exports that have a row per sample."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazeload.importing.readers.export import NO_TRIAL
from gazeload.importing.readers.reading_options import EYE_SUFFIXES, EYES, SIGNALS
from gazeload.importing.readers.vendor_table import VendorTable
from gazeload_base.arrays import Ints

PICTURE = r"\.(?:jpe?g|png|bmp|gif|tiff?)"
MEDIA = rf"(?:{PICTURE}|\.(?:avi|mp4|mpe?g|wmv|mov|mkv|webm|pdf|rtf|html?))"
SHOWN_MEDIA = re.compile(rf"(?i)([^\\/]+){MEDIA}$")


def recordings(table: VendorTable, rows: pd.DataFrame) -> Iterator[tuple[str | None, pd.DataFrame]]:
    """The participant and the rows of each recording, where one file holds several."""
    keys = [table.text(name).ffill().bfill().fillna("")[rows.index] for name in ("participant", "recording")]
    for (participant, _), part in rows.groupby(keys, sort=False):
        yield participant or None, part


def showings(stimuli: pd.Series) -> tuple[pd.Series, pd.DataFrame]:
    """Each row's trial, and the trials: one for every unbroken run of rows that name a stimulus."""
    names = stimuli.fillna("")
    trial = ((names != names.shift()).cumsum() - 1).where(names != "", NO_TRIAL).astype("int64")
    tasks = names.groupby(trial).first().drop(NO_TRIAL, errors="ignore")
    return trial, tasks.map(without_picture_suffix).to_frame("task")


def without_picture_suffix(name: str) -> str:
    return re.sub(rf"(?i)(?<=.){PICTURE}$", "", name)


def trial_variables(table: VendorTable, trial: pd.Series) -> pd.DataFrame:
    """Those of the table's variables that have one value in each trial."""
    cells = pd.DataFrame({name: table.raw.text(name) for name in table.variables}, table.raw.frame.index)
    by_trial = cells.loc[trial.index].replace(".", None).groupby(trial)
    values = by_trial.first()
    return values.loc[:, (by_trial.nunique() <= 1).all() & values.notna().any()]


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
    for suffix in EYE_SUFFIXES:
        if {f"x{suffix}", f"y{suffix}"} <= set(samples):
            point = [f"x{suffix}", f"y{suffix}"]
            samples.loc[(samples[point] == mark).all(axis=1), point] = np.nan
    return samples


def collapse_fixations(rows: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """A row per fixation, from samples that repeat it under one id.

    `rows` has time_ms and trial, and of a fixation any of onset_ms, duration_ms, x and y. A tracker may
    update those as it goes, so the last counts. Ids may start again, so only neighbours are compared.
    """
    known = ids.dropna()
    groups = rows.loc[known.index].groupby((known != known.shift()).cumsum())
    first, last = groups["time_ms"].min(), groups["time_ms"].max()
    spanned = last - first + sampling_interval(rows["time_ms"])
    fixations = groups.last().drop(columns="time_ms").assign(trial=groups["trial"].first())
    defaults = {"onset_ms": first, "duration_ms": spanned}
    stated = {name: fixations.get(name, values).fillna(values) for name, values in defaults.items()}
    return fixations.assign(**stated, spanned_ms=spanned, samples=groups.size())


def sampling_interval(times: pd.Series) -> float:
    steps = times.diff()
    return float(steps[steps > 0].median()) if (steps > 0).any() else 0.0


def messages_of(times: pd.Series, texts: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"time_ms": times, "text": texts[times.index]}).dropna()


def pairs_in(cells: pd.Series) -> pd.DataFrame:
    """The two numbers of points such as (0.2, 0.3)."""
    pairs = cells.str.extract(r"^[(\[]?\s*([^,;\s]+)[,;\s]+([^,;\s)\]]+)")
    return pairs.apply(pd.to_numeric, errors="coerce").astype(float)


def positive_median(values: pd.Series) -> float | None:
    return float(values[values > 0].median()) if (values > 0).any() else None


def screen_size(width: object, height: object) -> tuple[int, int] | None:
    sizes = pd.to_numeric(pd.Series([width, height]), errors="coerce")
    return (round(sizes[0]), round(sizes[1])) if sizes.between(1, 10**5).all() else None


def spans_between(
    messages: pd.DataFrame, start: re.Pattern[str], end: re.Pattern[str] | None
) -> pd.DataFrame:
    """Each trial's `start_ms` and `end_ms`. Its `task` is the first group of `start`, if that has one."""
    spans: list[list[object]] = []
    for time, text in messages.sort_values("time_ms", kind="stable")[["time_ms", "text"]].to_numpy():
        if opening := start.search(text):
            spans.append([time, np.inf, (opening[1] or "").strip() or None if start.groups else None])
        elif end and spans and spans[-1][1] == np.inf and end.search(text):
            spans[-1][1] = time
    table = pd.DataFrame(spans, columns=["start_ms", "end_ms", "task"])
    return table.astype({"start_ms": float, "end_ms": float, "task": "str"})


def trial_at(spans: pd.DataFrame, times: ArrayLike) -> Ints:
    """A span lasts to its end, or to the start of the next."""
    times = np.asarray(times, dtype=float)
    latest = spans["start_ms"].to_numpy().searchsorted(times, "right") - 1
    ends = np.append(spans["end_ms"].to_numpy(), -np.inf)
    return np.where(times <= ends[latest], latest, NO_TRIAL)
