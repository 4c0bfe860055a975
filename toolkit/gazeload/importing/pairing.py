"""Bringing together the files of one recording."""

import pandas as pd

from gazeload.importing.pieces import Piece
from gazeload.importing.readers.export import NO_TRIAL

_PLACE = ["line", "column", "file"]


def paired(pieces: list[Piece]) -> list[Piece]:
    """The pieces that remain when each has taken in what the other files of its recording add."""
    recordings: dict[str, list[Piece]] = {}
    for piece in pieces:
        if piece.export.recording:
            recordings.setdefault(piece.export.recording, []).append(piece)
    absorbed = [piece for group in recordings.values() for piece in _absorb(group)]
    pieces = [piece for piece in pieces if piece not in absorbed]
    for piece in pieces:
        if piece.export.fixations is None and piece.format in ("table", "dataviewer"):
            _take_fixations(piece, pieces)
    return [piece for piece in pieces if piece.export.tables()]


def _is_editor_log(piece: Piece) -> bool:
    samples = piece.export.samples
    return piece.format == "itrace" and samples is not None and "line" in samples


def _absorb(group: list[Piece]) -> list[Piece]:
    logs = [piece for piece in group if _is_editor_log(piece)]
    whole = [piece for piece in group if piece.export.samples is not None and piece not in logs]
    if not whole:
        for log in logs[1:]:
            logs[0].export.samples = pd.concat([logs[0].export.samples, log.export.samples])
            log.file.note("read", f"It is joined to {logs[0].file.name}, of the same recording.")
        return logs[1:]
    main = max(whole, key=lambda piece: len(piece.export.tables()))
    repeats = [
        piece
        for piece in group
        if piece not in (main, *logs) and (piece not in whole or piece.format != main.format)
    ]
    for piece in repeats:
        piece.file.note("dropped", f"It repeats the recording in {main.file.name}, which is used.")
    if logs:
        _add_places(main, logs)
    return [*logs, *repeats]


def _add_places(core: Piece, logs: list[Piece]) -> None:
    assert core.export.samples is not None
    samples = core.export.samples
    for log in logs:
        assert log.export.samples is not None
        matched = log.export.samples["event_id"].isin(samples["event_id"])
        on_lines = (matched & log.export.samples["line"].notna()).sum()
        log.file.note("read", f"{on_lines:,} samples of {core.file.name} are joined to a line.")
        log.file.drop(matched.index[~matched], "Gazes that the core's log lacks")
    places = pd.concat([log.export.samples for log in logs]).dropna(subset="line").drop_duplicates("event_id")
    core.export.samples = samples.drop(columns=_PLACE, errors="ignore").join(
        places.set_index("event_id")[_PLACE], on="event_id"
    )


def _take_fixations(piece: Piece, pieces: list[Piece]) -> None:
    """From a table that has the fixations of the same trials, and no samples."""
    for other in pieces:
        fixations = other.export.fixations
        if fixations is None or other.export.samples is not None:
            continue
        if (other.format, other.participant) != (piece.format, piece.participant):
            continue
        own, theirs = (pd.MultiIndex.from_arrays(_keys(one.trials)) for one in (piece, other))
        position = pd.Series(own.get_indexer(theirs), other.trials.index)
        numbers = position[position >= 0].map(dict(enumerate(piece.trials.index)))
        trial = fixations["trial"].map(numbers).fillna(NO_TRIAL).astype("int64")
        if (shared := trial != NO_TRIAL).any():
            piece.export.fixations = pd.concat(
                [piece.export.fixations, fixations.assign(trial=trial)[shared]]
            )
            piece.trials = piece.trials.combine_first(
                other.trials.loc[numbers.index].set_axis(numbers.to_numpy())
            )
            other.export.fixations = None if shared.all() else fixations[~shared]
            other.file.note("read", f"Its fixations are joined to the samples in {piece.file.name}.")


def _keys(trials: pd.DataFrame) -> list[pd.Series]:
    tasks = trials["task"].fillna("")
    return [tasks, tasks.groupby(tasks).cumcount()]
