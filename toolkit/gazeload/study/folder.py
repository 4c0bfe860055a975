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
    checked_orphans,
    ids_in,
    lookalike_findings,
    orphan_findings,
    selection_findings,
)
from gazeload.study.label_values import without_missing_labels
from gazeload.study.placing import place_fixations, stale_drift_findings
from gazeload.study.provenance import changed_code_findings
from gazeload.study.schema import SCHEMAS, TABLE_SUFFIXES, read_typed
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, Trial, handle_findings, listening, warn
from gazeload_features.core.levels import LEVELS, TRIAL_KEYS
from gazeload_features.core.recording import Recording

READY_MADE_FOLDER = "features"
# A folder from before these tables existed may hold any file of their name, and must still open. Each has
# the words for the warning that it is not used.
_LATER_TABLES = {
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
        parts = [repr(self.name)]
        parts += [f"{name}={len(table)}" for name, table in tables_of(self).items()]
        return f"Study({', '.join(parts)})"

    def _repr_html_(self) -> str:
        rows = [(name, len(table), ", ".join(table)) for name, table in tables_of(self).items()]
        overview = pd.DataFrame(rows, columns=["table", "rows", "columns"])
        text = " ".join(f"It has ready-made features at the {level} level." for level in self.ready_made)
        if self.config.simulated:
            text = f"Its data are simulated. {text}"
        return notebook_html(self.config.title or self.name, text, {"Tables": overview})


StudyArg = Study | PathArg | Mapping[str, pd.DataFrame]
DataArg: TypeAlias = StudyArg | pd.DataFrame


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
        return _read_frames(source)
    return _read_folder(Path(source))


def as_study(study: StudyArg) -> Study:
    return study if isinstance(study, Study) else read_study(study)


def is_table(data: DataArg) -> bool:
    """Tell a single table, in memory or in a file, from a study."""
    if isinstance(data, str | PathLike):
        return not Path(data).is_dir()
    return isinstance(data, pd.DataFrame)


def tables_of(study: Study) -> dict[str, pd.DataFrame]:
    """Collect the tables that a study has, by their names."""
    return {name: getattr(study, name) for name in SCHEMAS if getattr(study, name) is not None}


def recording_of(study: Study, level: str) -> Recording:
    """Make what features are measured from: the gaze, and what the study's tables say of the code."""
    if study.fixations is None:
        options = " or ".join(argument("level", ready_level) for ready_level in study.ready_made)
        raise InputError(
            f"{study.name} has no fixations, and no ready-made table at the {level} level. Use {options}."
        )
    code = code_structure(
        study.fixations,
        fragments=study.fragments,
        ignored_lines=ignored_lines(study.tasks),
        executed=executed_lines(study.tasks),
    )
    return Recording(study.fixations, study.samples, code)


# Reading the tables


def _read_frames(frames: Mapping[str, pd.DataFrame]) -> Study:
    unknown = [name for name in frames if name not in SCHEMAS]
    if unknown:
        raise InputError(f"A study has no table '{unknown[0]}'. Use any of: {', '.join(SCHEMAS)}.")
    if "fixations" not in frames:
        raise InputError("The tables lack 'fixations'. Add it.")
    tables = {name: read_typed(name, frame, aliases={}) for name, frame in frames.items()}
    return build_study("the given tables", tables)


def _read_folder(folder: Path) -> Study:
    """Read a study folder. What is doubtful in it is kept among the study's findings."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name a study folder that holds fixations.csv.")
    if is_half_changed(folder):
        raise InputError(
            f"A command that changes {folder} has not finished. If it was stopped, run it again."
        )
    config = read_config(folder / CONFIG_FILE)
    _check_aliases(config, folder / CONFIG_FILE)
    paths = find_tables(folder)
    ready_made = find_ready_made(folder)
    if "fixations" not in paths and not ready_made:
        raise InputError(
            f"{folder} has no fixations.csv or fixations.parquet. Add it, or name another folder."
        )

    with listening() as reading_findings:
        tables, cell_errors = _read_tables(paths, config)
    study = build_study(str(folder), tables, config)
    findings = (*reading_findings, *cell_errors, *study.findings, *changed_code_findings(folder, config))
    return replace(study, folder=folder, ready_made=ready_made, findings=findings)


def _check_aliases(config: StudyConfig, config_path: Path) -> None:
    """Check that `[columns]` renames only columns that some table has."""
    known_columns = {column for schema in SCHEMAS.values() for column in schema.columns}
    unknown = sorted(config.columns.keys() - known_columns)
    if unknown:
        raise InputError(
            f"{config_path}: [columns] has the unknown name '{unknown[0]}'. "
            'Write our name first and yours second, as in `participant = "Subject"`.'
        )


def _read_tables(
    paths: Mapping[str, Path], config: StudyConfig
) -> tuple[dict[str, pd.DataFrame], list[Finding]]:
    """Read a folder's tables. A wrong cell in one of the later tables is returned as an error."""
    tables = {}
    for name, path in paths.items():
        if name not in _LATER_TABLES:
            tables[name] = read_typed(name, path, config.columns)

    cell_errors = []
    for name, subject in _LATER_TABLES.items():
        if name not in paths:
            continue
        try:
            tables[name] = _read_later_table(name, paths[name], tables.get("fixations"), config)
        except CellError as error:
            cell_errors.append(Finding("error", "sheet", str(error)))
        except InputError as error:
            # It may be another kind of file by that name.
            warn("sheet", f"The {subject} not used. {error}")
    return tables, cell_errors


def _read_later_table(
    name: str, path: Path, fixations: pd.DataFrame | None, config: StudyConfig
) -> pd.DataFrame:
    """Read a table, and raise at once for the faults that would otherwise stop the whole study."""
    _check_one_file(_files_named(path.parent, name))
    table = read_typed(name, path, config.columns)
    if fixations is not None:
        checked_orphans(table, "participant", ids_in(fixations, "participant"), config.distinct_ids)
    return table


# Joining them into a study


def build_study(name: str, tables: dict[str, pd.DataFrame], config: StudyConfig | None = None) -> Study:
    """Make a study of typed tables: place its fixations, apply its study.toml, and compare its ids.

    An error among the findings does not stop this, so that `check` can show the study. The entries of
    `tables` are replaced by their corrected forms, before any exclusion.
    """
    config = config or StudyConfig()
    findings = []
    if "fixations" in tables:
        findings += _place_fixations(tables, config)

    annotated = Annotated()
    if "highlights" in tables:
        if "fixations" in tables:
            annotated = Annotated.of(tables["highlights"], tables["fixations"], config.all_annotated)
        findings += doubtful_columns(tables["highlights"])
        tables["highlights"] = marks_in(tables["highlights"])
    for sheet_name in ("trials", "participants", "tasks"):
        if sheet_name in tables:
            tables[sheet_name] = without_missing_labels(tables[sheet_name], config)

    kept_tables = {}
    for table_name, table in tables.items():
        kept_tables[table_name] = without_excluded(table, config, tell=table_name == "fixations")
    excluded = []
    if "fixations" in tables:
        findings += lookalike_findings(kept_tables["fixations"], config)
        excluded = _matching_exclusions(tables["fixations"], config)

    handle_findings(finding for finding in findings if finding.severity != "error")
    return Study(
        name=name,
        config=config,
        findings=tuple(findings),
        excluded=excluded,
        annotated=annotated,
        **kept_tables,
    )


def _place_fixations(tables: dict[str, pd.DataFrame], config: StudyConfig) -> list[Finding]:
    """Correct and place the fixations in `tables`, and find what does not match them."""
    fixations = tables["fixations"]
    drift = tables.get(DRIFT_TABLE)
    if drift is not None:
        for selection in config.uncorrected:
            drift = drift[~selection.matches(drift)]
        tables[DRIFT_TABLE] = drift

    findings = list(orphan_findings(tables, config.distinct_ids))
    findings += selection_findings(fixations, config)
    if drift is not None:
        findings += stale_drift_findings(fixations, config.offset, drift)

    fixations = place_fixations(fixations, tables.get("boxes"), config.offset, drift)
    if "file" in fixations:
        fixations = fixations.fillna({"file": ""})
    tables["fixations"] = fixations
    return findings


def _matching_exclusions(fixations: pd.DataFrame, config: StudyConfig) -> list[Exclusion]:
    if not config.exclude:
        return []
    trials = fixations[TRIAL_KEYS].drop_duplicates()
    return [exclusion for exclusion in config.exclude if exclusion.matches(trials).any()]


# Finding the files


def find_tables(folder: Path) -> dict[str, Path]:
    """Find the file of each table that a study folder has."""
    return _find_files(folder, SCHEMAS)


def find_ready_made(folder: Path) -> dict[str, Path]:
    """Find a study folder's ready-made feature table of each level."""
    return _find_files(folder / READY_MADE_FOLDER, LEVELS)


def study_files(data: object) -> list[Path]:
    """List the files that reading this study or table depends on, or would depend on if they were there."""
    if isinstance(data, Study) and data.folder is not None:
        path = data.folder
    elif isinstance(data, str | PathLike):
        path = Path(data)
    else:
        return []
    if not path.is_dir():
        return [path]
    files = [path / f"{name}{suffix}" for name in SCHEMAS for suffix in TABLE_SUFFIXES]
    files += find_tables(path).values()
    files += find_ready_made(path).values()
    return files


def _find_files(folder: Path, names: Collection[str]) -> dict[str, Path]:
    files = {}
    for name in names:
        paths = _files_named(folder, name)
        if name not in _LATER_TABLES:
            _check_one_file(paths)
        if paths:
            files[name] = paths[0]
    return files


def _files_named(folder: Path, name: str) -> list[Path]:
    """List the files that may hold a table, in any letter case and any format."""
    if not folder.is_dir():
        return []
    paths = sorted(folder.iterdir())
    return [path for path in paths if path.stem.lower() == name and path.suffix.lower() in TABLE_SUFFIXES]


def _check_one_file(paths: list[Path]) -> None:
    if len(paths) > 1:
        raise InputError(f"{paths[0].parent} has both {paths[0].name} and {paths[1].name}. Keep only one.")
