"""Rows of a plain table that are not what they seem: other events, a second eye, and lost gaze."""

import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.readers.reading_options import EYE_SUFFIXES, EYES, SIGNALS
from gazeload.importing.readers.vendor_table import VendorTable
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
