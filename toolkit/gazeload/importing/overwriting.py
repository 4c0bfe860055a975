"""The study that an import replaces: which of its files and settings pass to the new one."""

import os
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomlkit

from gazeload.importing.label_merging import is_among, merge_table, read_cells, write_stale_labels
from gazeload.importing.labels import LABEL_TABLES
from gazeload.importing.new_study import OTHER_VARIABLES, without_empty_values
from gazeload.importing.notes import NOTES_FILE, note
from gazeload.io.table_reading import decode, read_table
from gazeload.study.config import CONFIG_FILE, Offset, StudyConfig, read_config
from gazeload.study.corrections import DRIFT_TABLE
from gazeload.study.folder import READY_MADE_FOLDER, find_ready_made, find_tables
from gazeload.study.provenance import STALE_FILE
from gazeload.study.schema import SCHEMAS
from gazeload.study.trial_order import ORDER_TABLE
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import warn
from gazeload_base.wording import some, trials_in
from gazeload_features.core.levels import TRIAL_KEYS

_CHECKSUMS = "code_checksums"
# These entries of study.toml describe the import, and so are never the user's.
_STATED_BY_IMPORT = ("format", "simulated", "setup", _CHECKSUMS)


@dataclass(frozen=True)
class EarlierStudy:
    """The study that an import replaces. `text` is its study.toml with the comments, and `tasks` is text."""

    folder: Path
    config: StudyConfig
    text: str
    tasks: pd.DataFrame | None

    @classmethod
    def at(cls, folder: Path) -> "EarlierStudy":
        """Read the study's settings and its table of tasks."""
        path = folder / CONFIG_FILE
        config = read_config(path)
        text = decode(path.read_bytes(), str(path)) if path.is_file() else ""
        tasks_path = find_tables(folder).get("tasks")
        tasks = read_cells("tasks", tasks_path, config.columns) if tasks_path else None
        return cls(folder, config, text, tasks)

    def carry_over(
        self, new: Path, tables: Mapping[str, pd.DataFrame], inputs: Collection[Path]
    ) -> list[str]:
        """Add what the user wrote to the study in the folder `new`, and list the files that are outdated."""
        earlier_tables = find_tables(self.folder)
        for kind in LABEL_TABLES:
            if kind not in tables or kind not in earlier_tables:
                continue
            gone = self._gone_keys(kind, tables["fixations"])
            try:
                merge_table(kind, earlier_tables[kind], new / f"{kind}.csv", self.config.columns, gone)
            except InputError as error:
                warn("replaced", f"Nothing is kept of the earlier {kind} table. {error}")
        write_stale_labels(self.folder, new, self.config)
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
        checksums = self._checksums(settings, tables.get("tasks"))
        settings = without_empty_values({**settings, _CHECKSUMS: checksums})
        for name in _STATED_BY_IMPORT:
            _renew_entry(document, name, settings.get(name))
        self._drop_unfit_offsets(document, tables)
        for name, value in settings.items():
            if name not in document:
                document[name] = value
            elif name == "pupil":
                # The user's values come first.
                document[name].update({**value, **document[name]})
            elif name == "exclude":
                excluded = [exclusion.ids for exclusion in self.config.exclude]
                document[name].extend(entry for entry in value if {"task": entry["task"]} not in excluded)
        user_entries = [name for name in document if name not in _STATED_BY_IMPORT]
        kept = [name for name in user_entries if document[name] != settings.get(name)]
        if kept:
            note("assumed", f"These entries of the earlier {CONFIG_FILE} are kept: {some(kept, 12)}.")
        return tomlkit.dumps(document)

    def free_subfolder(self) -> str:
        """Name the first subfolder `replaced-N` that does not exist."""
        number = 1
        while (self.folder / f"replaced-{number}").exists():
            number += 1
        return f"replaced-{number}"

    @cached_property
    def _fixations(self) -> pd.DataFrame:
        """The trial, `y` and `line` of each earlier fixation. There are none if the table is unreadable."""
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

    def _gone_keys(self, kind: str, fixations: pd.DataFrame) -> pd.DataFrame:
        """Find the keys of this kind of table that had fixations, and have none now."""
        keys = list(SCHEMAS[kind].unique or TRIAL_KEYS)
        earlier_keys = self._fixations[keys].drop_duplicates()
        return earlier_keys[~is_among(earlier_keys, fixations[keys].drop_duplicates(), keys)]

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
        if tasks is None:
            tasks = self.tasks
        sources = [] if tasks is None or "source" not in tasks else tasks["source"].dropna()
        prefixes = tuple(f"{source}/" for source in sources)
        earlier = self.config.code_checksums
        kept = {path: value for path, value in earlier.items() if f"{path}/".startswith(prefixes)}
        return kept | settings.get(_CHECKSUMS, {})

    def _drop_unfit_offsets(self, document: tomlkit.TOMLDocument, tables: Mapping[str, pd.DataFrame]) -> None:
        """Remove the user's offsets from the settings, where they do not hold for the new gaze."""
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
        has_boxes = "boxes" in tables or keeps_own_boxes
        if not has_boxes or "y" not in tables["fixations"] or DRIFT_TABLE in tables:
            return False
        trials = self._fixations[TRIAL_KEYS].drop_duplicates()
        moved_trials = trials[offset.matches(trials)]
        old_y = _sorted_y(self._fixations.merge(moved_trials))
        new_y = _sorted_y(tables["fixations"].merge(moved_trials))
        return len(old_y) == len(new_y) and np.allclose(old_y, new_y, atol=0.5)


def _sorted_y(fixations: pd.DataFrame) -> Floats:
    return np.sort(fixations["y"].dropna().to_numpy(dtype=float))


def _renew_entry(document: tomlkit.TOMLDocument, name: str, value: object) -> None:
    """Change a table where it stands, as it holds the comments that follow it. Remove any other entry."""
    if isinstance(value, dict) and name in document:
        for key in set(document[name]) - set(value):
            del document[name][key]
        document[name].update(value)
    else:
        document.pop(name, None)


def _copy_missing(source: Path, target: Path, passed_over: Collection[Path]) -> None:
    """Copy what the `target` folder lacks, such as the user's notes beside the code."""
    for entry in source.iterdir():
        copy = target / entry.name
        if entry.is_dir() and not entry.is_symlink():
            _copy_missing(entry, copy, passed_over)
        elif entry not in passed_over and not os.path.lexists(copy):
            target.mkdir(parents=True, exist_ok=True)
            shutil.copy2(entry, copy, follow_symlinks=False)
