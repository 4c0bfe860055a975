"""Importing over a study: what its user wrote is carried over, and what would be stale is set aside."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomlkit

from gazeload.files.table_reading import decode
from gazeload.study.config import CONFIG_FILE, Offset, StudyConfig, read_config
from gazeload.study.corrections import DRIFT_TABLE
from gazeload.study.folder import READY_MADE_FOLDER, find_tables
from gazeload.study.schema import read_typed
from gazeload.study.trial_order import ORDER_TABLE
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError
from gazeload_base.listing import some
from gazeload_features.core.levels import TRIAL_KEYS

OTHER_VARIABLES = "other_variables"
_MADE_FROM_EXPORTS = ("fixations", "samples", "boxes", DRIFT_TABLE, ORDER_TABLE, OTHER_VARIABLES)
_STATED_BY_IMPORT = ("format", "simulated", "setup")


@dataclass(frozen=True)
class EarlierStudy:
    """The study that an import replaces. `text` is its study.toml, with the comments."""

    folder: Path
    config: StudyConfig
    text: str
    tasks: pd.DataFrame | None

    @classmethod
    def at(cls, folder: Path) -> "EarlierStudy":
        config, path, tasks = (
            read_config(folder / CONFIG_FILE),
            folder / CONFIG_FILE,
            find_tables(folder).get("tasks"),
        )
        text = decode(path.read_bytes(), str(path)) if path.is_file() else ""
        return cls(folder, config, text, read_typed("tasks", tasks, config.columns) if tasks else None)

    def merged(
        self, settings: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]
    ) -> tuple[str, list[str]]:
        """The new study.toml, and a sentence on each thing that is kept or not."""
        document, told = tomlkit.parse(self.text), []
        for name in (*_STATED_BY_IMPORT, *settings.keys() & {"code_checksums"}):
            if isinstance(settings.get(name), dict) and name in document:
                # A table is changed where it stands, as it holds the comments that follow it.
                for key in set(document[name]) - set(settings[name]):
                    del document[name][key]
                document[name].update(settings[name])
            else:
                document.pop(name, None)
        if self.config.offset:
            fits = self._fitting_offsets(tables)
            for position in reversed(np.flatnonzero(~fits).tolist()):
                del document["offset"][position]
            if not fits.any():
                del document["offset"]
            if lost := [
                one.who for one, is_kept in zip(self.config.offset, fits, strict=True) if not is_kept
            ]:
                told.append(f"These offsets are dropped, as they no longer fit the gaze: {some(lost)}.")
        for name, value in settings.items():
            if name not in document:
                document[name] = value
            elif name == "pupil":
                document[name].update({**value, **document[name]})
            elif name == "exclude":
                stated = [one.ids for one in self.config.exclude]
                document[name].extend(one for one in value if {"task": one["task"]} not in stated)
        own = [name for name in document if name not in (*_STATED_BY_IMPORT, "code_checksums")]
        if kept := [name for name in own if document[name] != settings.get(name)]:
            told.append(f"These entries of the earlier {CONFIG_FILE} are kept: {some(kept, 12)}.")
        return tomlkit.dumps(document), told

    def _fitting_offsets(self, tables: Mapping[str, pd.DataFrame]) -> np.ndarray:
        """An offset holds for the same gaze, unless a new correction includes it."""
        if "boxes" not in tables or "y" not in tables["fixations"] or DRIFT_TABLE in tables:
            return np.zeros(len(self.config.offset), dtype=bool)
        earlier = read_typed("fixations", find_tables(self.folder)["fixations"], self.config.columns)

        def heights(table: pd.DataFrame, offset: Offset) -> np.ndarray:
            trials = earlier[TRIAL_KEYS].drop_duplicates()
            rows = table.merge(trials[offset.matches(trials)])
            return np.sort(rows.reindex(columns=["y"])["y"].dropna().to_numpy(dtype=float))

        pairs = [(heights(earlier, one), heights(tables["fixations"], one)) for one in self.config.offset]
        return np.array([len(old) == len(new) and np.allclose(old, new, atol=0.5) for old, new in pairs])

    def outdated(self, new: Collection[str], inputs: Collection[Path]) -> list[str]:
        """All that the `new` files and folders replace or make stale. The user's other files stay."""
        stems = {*_MADE_FROM_EXPORTS, *(Path(name).stem for name in new if name.endswith(".csv"))}
        stems |= {"sources"} if "code" in new else set()
        old = [
            entry
            for entry in sorted(self.folder.iterdir())
            if entry.name in (*new, READY_MADE_FOLDER) or (entry.is_file() and entry.stem.lower() in stems)
        ]
        for path in inputs:
            if any(path.resolve().is_relative_to(entry.resolve()) for entry in old):
                raise InputError(
                    f"{path} is an input, and would be replaced. Copy it elsewhere, or choose another "
                    f"{argument('out')}."
                )
        return [entry.name for entry in old]

    def free_subfolder(self) -> str:
        return next(
            name for number in count(1) if not (self.folder / (name := f"replaced-{number}")).exists()
        )
