"""What one study is asked to do: the arguments of `tune` on which its scores depend."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from gazeload.study.config import Settings
from gazeload.study.folder import DataArg, Study, study_files
from gazeload.tables.given_tables import Columns
from gazeload.tables.label_matching import LabelMap
from gazeload.tables.target import Target
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import notice
from gazeload_pipelines.search.options import Search, Validation


@dataclass(frozen=True, eq=False)
class TuneRequest:
    """The arguments that `tune` documents, checked against each other."""

    data: DataArg
    target: Target
    level: str | None = None
    covariates: Sequence[str] = ()
    validation: Validation = field(default_factory=Validation)
    search: Search = field(default_factory=Search)
    columns: Columns = field(default_factory=Columns)
    settings: Settings | None = None
    despite_errors: bool = False
    test: DataArg | None = None
    test_target: str | None = None
    test_map: LabelMap | None = None

    def __post_init__(self) -> None:
        if self.test is None:
            if self.test_target or self.test_map:
                raise InputError(
                    f"{argument('test_target')} and {argument('test_map')} are about other data. Name those "
                    f"with {argument('test')}."
                )
            return
        if self.search.history:
            raise InputError(
                f"Earlier labels belong to one study's readers and code. With {argument('test')}, leave out "
                f"{argument('Search.history')}."
            )
        if self.validation.permutations:
            raise InputError(
                f"Labels are shuffled within one study. With {argument('test')}, leave out "
                f"{argument('Validation.permutations')}."
            )
        if self.validation.folds is not None:
            notice(
                "The model is trained on all rows and scored once on the test data, so "
                f"{argument('Validation.folds')} and {argument('Validation.repeats')} are not used."
            )

    @property
    def input_files(self) -> list[Path]:
        return [*study_files(self.data), *study_files(self.test)]


def data_name(data: DataArg | None) -> str:
    """Give the bare name of a study's folder or of a table's file. Data in memory have none."""
    if isinstance(data, Study):
        data = data.folder
    if isinstance(data, str | PathLike):
        return Path(data).resolve().name
    return ""
