"""The study that an import replaces: which of its files and settings pass to the new one."""

import os
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomlkit

from gazeload.importing.label_merging import list_stale_labels, merge_table, read_cells
from gazeload.importing.labels import LABEL_TABLES
from gazeload.importing.new_study import OTHER_VARIABLES
from gazeload.importing.notes import NOTES_FILE, note
from gazeload.io.table_reading import decode, read_table
from gazeload.study.config import CONFIG_FILE, Offset, StudyConfig, read_config
from gazeload.study.corrections import DRIFT_TABLE
from gazeload.study.folder import READY_MADE_FOLDER, find_ready_made, find_tables
from gazeload.study.provenance import STALE_FILE
from gazeload.study.schema import SCHEMAS
from gazeload.study.trial_order import ORDER_TABLE
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import warn
from gazeload_base.wording import some, trials_in
from gazeload_features.core.levels import TRIAL_KEYS

_STATED_BY_IMPORT = ("format", "simulated", "setup")
_CHECKSUMS = "code_checksums"


@dataclass(frozen=True)
class EarlierStudy:
    """The study that an import replaces. `text` is its study.toml with the comments, and `tasks` is text."""

    folder: Path
    config: StudyConfig
    text: str
    tasks: pd.DataFrame | None

    @classmethod
    def at(cls, folder: Path) -> "EarlierStudy":
        path = folder / CONFIG_FILE
        config = read_config(path)
        text = decode(path.read_bytes(), str(path)) if path.is_file() else ""
        tasks = find_tables(folder).get("tasks")
        return cls(folder, config, text, read_cells("tasks", tasks, config.columns) if tasks else None)

    def carry_over(
        self, new: Path, tables: Mapping[str, pd.DataFrame], inputs: Collection[Path]
    ) -> list[str]:
        """Add what the user wrote to the study in the folder `new`, and list the files that are outdated."""
        earlier_tables = find_tables(self.folder)
        gone = self._gone(tables["fixations"])
        for kind in (kind for kind in LABEL_TABLES if kind in tables and kind in earlier_tables):
            try:
                merge_table(kind, earlier_tables[kind], new / f"{kind}.csv", self.config.columns, gone[kind])
            except InputError as error:
                warn("replaced", f"Nothing is kept of the earlier {kind} table. {error}")
        list_stale_labels(self.folder, new, self.config)
        outdated = self._outdated(new, tables)
        for path in inputs:
            if any(path.resolve().is_relative_to(entry.resolve()) for entry in outdated):
                raise InputError(
                    f"{path} is an input, and would be replaced. Copy it elsewhere, or choose another "
                    f"{argument('out')}."
                )
        ready_made = set(find_ready_made(self.folder).values())
        for entry in outdated:
            if entry.is_dir():
                _copy_missing(entry, new / entry.name, ready_made)
        return [entry.name for entry in outdated]

    def merged_settings(self, settings: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> str:
        """Write the import's settings into the text of the earlier study.toml."""
        document = tomlkit.parse(self.text)
        settings = {**settings, _CHECKSUMS: self._checksums(settings, tables.get("tasks"))}
        settings = {name: value for name, value in settings.items() if value}
        for name in (*_STATED_BY_IMPORT, _CHECKSUMS):
            if isinstance(settings.get(name), dict) and name in document:
                # A table is changed where it stands, as it holds the comments that follow it.
                for key in set(document[name]) - set(settings[name]):
                    del document[name][key]
                document[name].update(settings[name])
            else:
                document.pop(name, None)
        self._drop_unfit_offsets(document, tables)
        for name, value in settings.items():
            if name not in document:
                document[name] = value
            elif name == "pupil":
                document[name].update({**value, **document[name]})
            elif name == "exclude":
                stated = [exclusion.ids for exclusion in self.config.exclude]
                document[name].extend(entry for entry in value if {"task": entry["task"]} not in stated)
        own = [name for name in document if name not in (*_STATED_BY_IMPORT, _CHECKSUMS)]
        if kept := [name for name in own if document[name] != settings.get(name)]:
            note("assumed", f"These entries of the earlier {CONFIG_FILE} are kept: {some(kept, 12)}.")
        return tomlkit.dumps(document)

    def free_subfolder(self) -> str:
        return next(
            name for number in count(1) if not (self.folder / (name := f"replaced-{number}")).exists()
        )

    @cached_property
    def _fixations(self) -> pd.DataFrame:
        """Read each earlier fixation's trial, `y` and `line`. There are none if the table is unreadable."""
        columns = [*TRIAL_KEYS, "y", "line"]
        try:
            path = find_tables(self.folder)["fixations"]
            raw = read_table(path, SCHEMAS["fixations"].columns, self.config.columns)
            raw.require(TRIAL_KEYS, "")
            table = pd.DataFrame({key: raw.text(key) for key in TRIAL_KEYS})
            table = table.assign(**{name: raw.numbers(name) for name in ("y", "line") if name in raw})
        except InputError:
            return pd.DataFrame(columns=columns)
        return table.reindex(columns=columns)

    def _gone(self, fixations: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Find for each kind of table the keys that had fixations and have none now."""
        gone = {}
        for kind in LABEL_TABLES:
            keys = list(SCHEMAS[kind].unique or TRIAL_KEYS)
            before, now = (table[keys].drop_duplicates() for table in (self._fixations, fixations))
            gone[kind] = before[~pd.MultiIndex.from_frame(before).isin(pd.MultiIndex.from_frame(now))]
        return gone

    def _outdated(self, new: Path, tables: Mapping[str, pd.DataFrame]) -> list[Path]:
        """List what the import replaces or makes stale. A file that no command reads is the user's."""
        stale_tables = {*tables, "samples", DRIFT_TABLE}
        if (new / "code").exists():
            stale_tables.add("sources")
        # An import's boxes have given the fixations their lines. Any others are the user's.
        if self._fixations["line"].notna().any():
            stale_tables.add("boxes")
        if set(trials_in(self._fixations)) != set(trials_in(tables["fixations"])):
            stale_tables.add(ORDER_TABLE)
        names = {CONFIG_FILE, NOTES_FILE, STALE_FILE, f"{OTHER_VARIABLES}.csv"}
        names |= {entry.name for entry in new.iterdir()}
        names |= {path.name for kind, path in find_tables(self.folder).items() if kind in stale_tables}
        if find_ready_made(self.folder):
            names.add(READY_MADE_FOLDER)
        return [entry for entry in sorted(self.folder.iterdir()) if entry.name in names]

    def _checksums(self, settings: Mapping[str, Any], tasks: pd.DataFrame | None) -> dict[str, str]:
        """Keep the checksums of earlier code that a task still names, beside those of the imported code."""
        tasks = self.tasks if tasks is None else tasks
        sources = [] if tasks is None or "source" not in tasks else tasks["source"].dropna()
        folders = tuple(f"{source}/" for source in sources)
        earlier = self.config.code_checksums
        kept = {name: value for name, value in earlier.items() if f"{name}/".startswith(folders)}
        return kept | settings.get(_CHECKSUMS, {})

    def _drop_unfit_offsets(self, document: tomlkit.TOMLDocument, tables: Mapping[str, pd.DataFrame]) -> None:
        offsets = self.config.offset
        unfit = [position for position, offset in enumerate(offsets) if not self._still_fits(offset, tables)]
        if not unfit:
            return
        for position in reversed(unfit):
            del document["offset"][position]
        if len(unfit) == len(offsets):
            del document["offset"]
        names = some(offsets[position].who for position in unfit)
        note("assumed", f"These offsets are dropped, as they no longer fit the gaze: {names}.")

    def _still_fits(self, offset: Offset, tables: Mapping[str, pd.DataFrame]) -> bool:
        """Tell whether an offset holds. It does for the same gaze, unless a new correction includes it."""
        keeps_own_boxes = "boxes" in find_tables(self.folder) and self._fixations["line"].isna().all()
        if (
            not ("boxes" in tables or keeps_own_boxes)
            or "y" not in tables["fixations"]
            or DRIFT_TABLE in tables
        ):
            return False
        trials = self._fixations[TRIAL_KEYS].drop_duplicates()
        moved = trials[offset.matches(trials)]
        old, new = (
            np.sort(table.merge(moved)["y"].dropna().to_numpy(dtype=float))
            for table in (self._fixations, tables["fixations"])
        )
        return len(old) == len(new) and np.allclose(old, new, atol=0.5)


def _copy_missing(source: Path, target: Path, passed_over: Collection[Path]) -> None:
    """Copy what the `target` folder lacks, such as the user's notes beside the code."""
    for entry in source.iterdir():
        copy = target / entry.name
        if entry.is_dir() and not entry.is_symlink():
            _copy_missing(entry, copy, passed_over)
        elif entry not in passed_over and not os.path.lexists(copy):
            target.mkdir(parents=True, exist_ok=True)
            shutil.copy2(entry, copy, follow_symlinks=False)
