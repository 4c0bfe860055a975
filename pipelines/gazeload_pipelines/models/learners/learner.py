"""What every learner does: fit, score, save and load. Nothing that uses a learner asks which one it has."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.data.schemes import Fold
from gazeload_pipelines.data.series import Cells
from gazeload_pipelines.models.credit import along_orders

# A part of a stored model's manifest. A learner's part lists its files under "members".
Stored = dict[str, Any]
LEARNERS: list[type["Learner"]] = []


@dataclass(frozen=True)
class Grouping:
    """How the training rows belong together. A learner need not use it.

    `stopping` gives splits of the rows, for stopping early. `new_units` numbers each row's reader or code, in
    a column for each kind of unit that will be new when the learner is used.
    """

    stopping: Callable[[], Sequence[Fold]] = tuple
    new_units: Sequence[Ints] = ()
    code_is_new: bool = False


UNGROUPED = Grouping()


@dataclass(frozen=True)
class LearnerFiles:
    """The files of one learner in a stored model's folder. The names of new ones begin with `stem`."""

    folder: Path
    stem: str = ""

    def write(self, number: int, suffix: str, content: bytes, columns: Ints, **marks: bool) -> Stored:
        """Write one member, and return its entry in the manifest."""
        # Python writes the bytes, because the boosters' own file access fails on some non-ASCII paths.
        (self.folder / (name := f"{self.stem}-{number}{suffix}")).write_bytes(content)
        entry = {"file": name, "sha256": hashlib.sha256(content).hexdigest(), "columns": columns.tolist()}
        return {**entry, "votes": False, "by_step": False, **marks}

    def read(self, entry: Stored) -> bytes:
        path = self.folder / Path(entry["file"]).name
        content = path.read_bytes()
        # A booster's parser can crash the process on a file that was cut short.
        if hashlib.sha256(content).hexdigest() != entry["sha256"]:
            raise OSError(f"{path.name} does not match its checksum")
        return content


class Learner(BaseEstimator, ABC):
    """What a recipe fits on the encoded rows. A subclass is registered by being defined in this folder."""

    # The packages that it needs beyond gazeload's own.
    libraries: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        LEARNERS.append(cls)

    @abstractmethod
    def fit(self, X: Cells, y: Floats, grouping: Grouping = UNGROUPED) -> Self:
        """Learn from encoded rows."""

    @abstractmethod
    def score_samples(self, X: Cells) -> Floats:
        """Each row's probability of being positive, or its predicted number, before calibration."""

    @abstractmethod
    def save(self, files: LearnerFiles) -> Stored:
        """Write what was learned as data, never as a pickle."""

    @classmethod
    @abstractmethod
    def wrote(cls, stored: Stored) -> bool:
        """Whether this is what `save` of this class returns."""

    @classmethod
    @abstractmethod
    def load(cls, stored: Stored, files: LearnerFiles) -> Self:
        """The fitted learner that `save` wrote."""

    def credit(self, X: Floats, references: Floats) -> Floats:
        """Each column's part in the gap between each row's output and each reference's."""
        return along_orders(self.score_samples, X, references)

    def shortened(self, X: Cells) -> tuple["Learner", Cells]:
        """The rest of the learner, and `X` after any first steps that change each column by itself."""
        return self, X

    def tried_columns(self, width: int) -> int:
        """How many columns `credit` has to try one by one, which is what makes it slow."""
        return width

    def impurity_decreases(self) -> list[tuple[Ints, Floats]]:
        """For each member that is made of trees, its columns and what their splits gained."""
        return []
