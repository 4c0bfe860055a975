"""Finding a study's tables, applying its exclusions, and checking the tables against each other."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from gazeload.io.display import notebook_html
from gazeload.io.raw_table import CellError
from gazeload.io.staging import is_half_changed
from gazeload.io.table_reading import PathArg
from gazeload.study.config import CONFIG_FILE, Exclusion, StudyConfig, read_config, without_excluded
from gazeload.study.corrections import DRIFT_TABLE
from gazeload.study.file_matching import code_structure, executed_lines, ignored_lines
from gazeload.study.highlights import Annotated, doubtful_columns, marks_in
from gazeload.study.ids import (
    ids_in,
    lookalike_findings,
    orphan_findings,
    reject_respelled,
    selection_findings,
)
from gazeload.study.label_values import without_missing_labels
from gazeload.study.placing import placed, stale_drift
from gazeload.study.provenance import changed_code
from gazeload.study.schema import SCHEMAS, read_typed
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, Trial, handle_findings, listening, warn
from gazeload_features.core.levels import LEVELS, TRIAL_KEYS
from gazeload_features.core.recording import Recording

READY_MADE_FOLDER = "features"
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
# A folder from before these tables existed may hold any file of their name, and must still open.
_SHEETS = {
    "participants": "labels of participants are",
    "trial_order": "order of the trials is",
    "areas": "areas of interest are",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Study:
    """A study's checked tables, less what its study.toml excludes. A table that the study lacks is None.

    Attributes:
        name: What messages call the study.
        config: The contents of its study.toml.
        fixations: A row for each fixation, where any offsets and drift correction have put it.
        samples: A row for each sample of the gaze or the pupil. From a long file, its ids are categories.
        trials: The labels of whole trials.
        participants: The labels of whole participants, such as their expertise.
        trial_order: The place of each trial among those of its participant.
        highlights: The lines that participants marked.
        tasks: Each task's source file, family, ignored lines and screenshot, and any columns of your own.
        fragments: The ranges of lines that form each fragment.
        areas: The ranges of lines that form each area of interest.
        sources: The text of the code, where it is given as a table.
        boxes: Where the code was on the screen.
        drift_correction: How far each fixation is moved down, and how certain that is.
        folder: The folder that it was read from, if any.
        ready_made: For each level that has one, the path of a ready-made feature table.
        findings: What was doubtful as it was read. `check` lists these too, and other commands act on them.
        excluded: The exclusions of study.toml that match some of its fixations.
        annotated: The `participants` and the `tasks` whose highlights are known. The others are unlabelled.
        left_out: The trials that a command has taken out of its tables, because of an error.
    """

    name: str
    config: StudyConfig = field(default_factory=StudyConfig)
    fixations: pd.DataFrame | None = None
    samples: pd.DataFrame | None = None
    trials: pd.DataFrame | None = None
    participants: pd.DataFrame | None = None
    trial_order: pd.DataFrame | None = None
    highlights: pd.DataFrame | None = None
    tasks: pd.DataFrame | None = None
    fragments: pd.DataFrame | None = None
    areas: pd.DataFrame | None = None
    sources: pd.DataFrame | None = None
    boxes: pd.DataFrame | None = None
    drift_correction: pd.DataFrame | None = None
    folder: Path | None = None
    ready_made: Mapping[str, Path] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    excluded: Sequence[Exclusion] = ()
    annotated: Annotated = field(default_factory=Annotated)
    left_out: Collection[Trial] = ()

    def __repr__(self) -> str:
        sizes = [f"{name}={len(table)}" for name in SCHEMAS if (table := getattr(self, name)) is not None]
        return f"Study({', '.join([repr(self.name), *sizes])})"

    def _repr_html_(self) -> str:
        tables = {name: table for name in SCHEMAS if (table := getattr(self, name)) is not None}
        rows = [(name, len(table), ", ".join(table)) for name, table in tables.items()]
        text = "Its data are simulated. " * self.config.simulated
        text += " ".join(f"It has ready-made features at the {level} level." for level in self.ready_made)
        listed = pd.DataFrame(rows, columns=["table", "rows", "columns"])
        return notebook_html(self.config.title or self.name, text, {"Tables": listed})


StudyArg = Study | PathArg | Mapping[str, pd.DataFrame]
DataArg: TypeAlias = StudyArg | pd.DataFrame


def as_study(study: StudyArg) -> Study:
    return study if isinstance(study, Study) else read_study(study)


def is_table(data: DataArg) -> bool:
    return isinstance(data, pd.DataFrame) or (isinstance(data, str | PathLike) and not Path(data).is_dir())


def read_study(source: PathArg | Mapping[str, pd.DataFrame]) -> Study:
    """Read a study and check its tables against each other. Reading it once saves time in later calls.

    Args:
        source: A study folder, or a dict of DataFrames under the tables' names, such as `{"fixations": ...}`.

    Returns:
        A `Study`.

    Examples:
        >>> study = gazeload.read_study(gazeload.simulate("one", participants=1, tasks=2))
        >>> study.trials["task"].tolist()
        ['T01', 'T02']
    """
    if isinstance(source, Mapping):
        if unknown := [name for name in source if name not in SCHEMAS]:
            raise InputError(f"A study has no table '{unknown[0]}'. Use any of: {', '.join(SCHEMAS)}.")
        if "fixations" not in source:
            raise InputError("The tables lack 'fixations'. Add it.")
        return assemble(
            "the given tables", {name: read_typed(name, table, {}) for name, table in source.items()}
        )
    folder = Path(source)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name a study folder that holds fixations.csv.")
    if is_half_changed(folder):
        raise InputError(
            f"A command that changes {folder} has not finished. If it was stopped, run it again."
        )
    config = read_config(folder / CONFIG_FILE)
    known = {column for schema in SCHEMAS.values() for column in schema.columns}
    if unknown := sorted(config.columns.keys() - known):
        raise InputError(
            f"{folder / CONFIG_FILE}: [columns] has the unknown name '{unknown[0]}'. "
            'Write our name first and yours second, as in `participant = "Subject"`.'
        )
    paths, ready_made = find_tables(folder), find_ready_made(folder)
    if "fixations" not in paths and not ready_made:
        raise InputError(
            f"{folder} has no fixations.csv or fixations.parquet. Add it, or name another folder."
        )
    with listening() as heard:
        tables = {
            name: read_typed(name, path, config.columns)
            for name, path in paths.items()
            if name not in _SHEETS
        }
        errors = []
        for name in (one for one in _SHEETS if one in paths):
            try:
                tables |= _usable_sheet(name, paths[name], tables.get("fixations"), config)
            except CellError as error:
                errors.append(Finding("error", "sheet", str(error)))
    study = assemble(str(folder), tables, config)
    findings = (*heard, *errors, *study.findings, *changed_code(folder, config))
    return replace(study, folder=folder, ready_made=ready_made, findings=findings)


def _usable_sheet(
    name: str, path: Path, fixations: pd.DataFrame | None, config: StudyConfig
) -> dict[str, pd.DataFrame]:
    """Read a sheet. Another kind of file by its name is left out, but a wrong cell raises."""
    try:
        if len(alike := _files_named(path.parent, name)) > 1:
            raise _several(alike)
        table = read_typed(name, path, config.columns)
        if fixations is not None:
            reject_respelled(table, "participant", ids_in(fixations, "participant"), config.distinct_ids)
    except CellError:
        raise
    except InputError as error:
        warn("sheet", f"The {_SHEETS[name]} not used. {error}")
        return {}
    return {name: table}


def find_tables(folder: Path) -> dict[str, Path]:
    return _find(folder, tuple(SCHEMAS))


def find_ready_made(folder: Path) -> dict[str, Path]:
    return _find(folder / READY_MADE_FOLDER, LEVELS)


def study_files(data: object) -> list[Path]:
    """The files that reading this study or table depends on, or would depend on if they were there."""
    place = (
        data.folder if isinstance(data, Study) else Path(data) if isinstance(data, str | PathLike) else None
    )
    if place is None or not place.is_dir():
        return [place] if place else []
    possible = [place / f"{name}{suffix}" for name in SCHEMAS for suffix in _TABLE_SUFFIXES]
    return [*possible, *find_tables(place).values(), *find_ready_made(place).values()]


def assemble(name: str, tables: dict[str, pd.DataFrame], config: StudyConfig | None = None) -> Study:
    """An error among its findings does not stop this, so that `check` can show the study."""
    config, findings = config or StudyConfig(), list[Finding]()
    if "fixations" in tables:
        for kept_as_is in config.uncorrected if DRIFT_TABLE in tables else ():
            tables[DRIFT_TABLE] = tables[DRIFT_TABLE][~kept_as_is.matches(tables[DRIFT_TABLE])]
        fixations, drift = tables["fixations"], tables.get(DRIFT_TABLE)
        findings += [*orphan_findings(tables, config.distinct_ids), *selection_findings(fixations, config)]
        findings += () if drift is None else stale_drift(fixations, config.offset, drift)
        fixations = placed(fixations, tables.get("boxes"), config.offset, drift)
        tables["fixations"] = fixations.fillna({"file": ""}) if "file" in fixations else fixations
    annotated = Annotated()
    if {"highlights", "fixations"} <= tables.keys():
        annotated = Annotated.of(tables["highlights"], tables["fixations"], config.all_annotated)
    if "highlights" in tables:
        findings += doubtful_columns(tables["highlights"])
        tables["highlights"] = marks_in(tables["highlights"])
    for kind in tables.keys() & {"trials", "participants", "tasks"}:
        tables[kind] = without_missing_labels(tables[kind], config)
    kept = {kind: without_excluded(table, config, kind == "fixations") for kind, table in tables.items()}
    findings += lookalike_findings(kept["fixations"], config) if "fixations" in kept else ()
    handle_findings(one for one in findings if one.severity != "error")
    trials = (
        tables["fixations"][TRIAL_KEYS].drop_duplicates() if config.exclude and "fixations" in kept else None
    )
    excluded = [one for one in config.exclude if trials is not None and one.matches(trials).any()]
    return Study(
        name=name, config=config, findings=tuple(findings), excluded=excluded, annotated=annotated, **kept
    )


def recording_of(study: Study, level: str) -> Recording:
    if study.fixations is None:
        raise InputError(
            f"{study.name} has no fixations, and no ready-made table at the {level} level. "
            f"Use {' or '.join(argument('level', one) for one in study.ready_made)}."
        )
    code = code_structure(
        study.fixations,
        fragments=study.fragments,
        ignored_lines=ignored_lines(study.tasks),
        executed=executed_lines(study.tasks),
    )
    return Recording(study.fixations, study.samples, code)


def _find(folder: Path, names: tuple[str, ...]) -> dict[str, Path]:
    found = {name: paths for name in names if (paths := _files_named(folder, name))}
    for name, paths in found.items():
        if len(paths) > 1 and name not in _SHEETS:
            raise _several(paths)
    return {name: paths[0] for name, paths in found.items()}


def _files_named(folder: Path, name: str) -> list[Path]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in paths if path.stem.lower() == name and path.suffix.lower() in _TABLE_SUFFIXES]


def _several(paths: list[Path]) -> InputError:
    return InputError(f"{paths[0].parent} has both {paths[0].name} and {paths[1].name}. Keep only one.")
