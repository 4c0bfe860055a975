"""A whole simulated study: programs, readers, labels, and the folder that holds them."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from gazeload.datasets.simulated_exports import write_exports, write_screen
from gazeload.datasets.simulated_reading import Program, SimulatedReader, make_program, read_program
from gazeload.io.staging import check_folder_destination, staged_folder
from gazeload.io.table_reading import PathArg
from gazeload.io.writing import write_table
from gazeload.study.config import CONFIG_FILE
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError

SIGNALS = ("fixation", "saccade", "pupil", "scanpath", "cluster", "none")
_MOST_TRIALS = 5000
_LABEL_SLIP_RATE = 0.04
_LABEL_TABLES = ("trials", "highlights")


def simulate(
    folder: PathArg,
    *,
    participants: int = 12,
    tasks: int = 6,
    seed: int = 0,
    signal: str = "fixation",
    raw: bool = False,
) -> Path:
    """Write a simulated study, whose truth is known. It has the targets `demanding` and `understood`.

    Args:
        folder: A new or empty folder.
        participants: The number of readers.
        tasks: The number of programs that each of them reads.
        seed: The seed of everything that is random.
        signal: The feature group in which demand shows: "fixation", "saccade", "pupil", "scanpath" or
            "cluster". With "none", the labels have nothing to do with the gaze or the code.
        raw: Whether to write a tracker's exports, code, screenshots and labels for `import_study`, in
            place of a study.

    Returns:
        The folder.

    Examples:
        >>> folder = gazeload.simulate("simulated", participants=2, tasks=1, signal="pupil")
        >>> (folder / "fixations.csv").exists()
        True
    """
    if signal not in SIGNALS:
        raise InputError(f"Unknown signal '{signal}'. Use one of: {', '.join(SIGNALS)}.")
    if min(participants, tasks) < 1 or participants * tasks > _MOST_TRIALS or seed < 0:
        raise InputError(
            f"Simulate 1 to {_MOST_TRIALS:,} trials (participants times tasks), with a seed from 0."
        )
    check_folder_destination(Path(folder), empty=True)

    rng = np.random.default_rng(seed)
    programs = {f"T{number:02}": make_program(rng) for number in range(1, tasks + 1)}
    tables = _trial_tables(programs, participants, signal, rng)
    with staged_folder(Path(folder)) as scratch:
        _write_code(programs, scratch / "code")
        if raw:
            _write_lab_files(programs, tables, scratch, rng)
        else:
            config = _config_text(tables, signal, seed)
            (scratch / CONFIG_FILE).write_text(config, encoding="utf-8")
            for name, table in (tables | _task_tables(programs)).items():
                write_table(table, scratch / f"{name}.csv")
    return Path(folder)


def _trial_tables(
    programs: dict[str, Program], participants: int, signal: str, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """Let every participant read every program, and collect the gaze and the labels."""
    # Without a signal no block is harder than another, or gaze could tell the label by telling the block.
    spread = 0.0 if signal == "none" else 0.8
    difficulty = {task: rng.normal(0, spread, len(program.blocks)) for task, program in programs.items()}

    fixations, samples, trials, highlights = [], [], [], []
    for number in range(1, participants + 1):
        participant = f"P{number:02}"
        reader = SimulatedReader.draw(rng)
        for task, program in programs.items():
            understood = rng.random() < 0.55
            log_odds = difficulty[task] + (-2.2 if understood else 0.2)
            demanding, highlighted = _draw_demand(program, expit(log_odds), rng)
            trial_fixations, trial_samples = read_program(program, demanding, reader, signal, rng)

            trial = {"participant": participant, "task": task}
            fixations.append(pd.DataFrame({**trial, **trial_fixations}))
            samples.append(pd.DataFrame({**trial, **trial_samples}))
            trials.append({**trial, "understood": int(understood)})
            highlights += [(participant, task, line, "demanding") for line in sorted(highlighted)]
    return {
        "fixations": pd.concat(fixations),
        "samples": pd.concat(samples),
        "trials": pd.DataFrame(trials),
        "highlights": pd.DataFrame(highlights, columns=["participant", "task", "line", "label"]),
    }


def _draw_demand(program: Program, chances: Floats, rng: np.random.Generator) -> tuple[set[int], set[int]]:
    """Draw the lines that were demanding, and those that were highlighted, by each block's chance.

    The two differ, because readers slip now and then.
    """
    demanding: set[int] = set()
    highlighted: set[int] = set()
    for block, chance in zip(program.blocks, chances, strict=True):
        # All of the block's lines are affected, or all but one.
        line_count = rng.integers(len(block.lines) - 1, len(block.lines) + 1)
        lines = rng.choice(block.lines, line_count, replace=False).tolist()
        is_demanding = rng.random() < chance
        slips = rng.random() < _LABEL_SLIP_RATE
        if is_demanding:
            demanding.update(lines)
        if is_demanding != slips:
            highlighted.update(lines)
    return demanding, highlighted


def _task_tables(programs: dict[str, Program]) -> dict[str, pd.DataFrame]:
    """Build the study's tables of tasks and of fragments."""
    tasks = []
    fragments = []
    for task, program in programs.items():
        ignored_lines = " ".join(map(str, program.blank_lines))
        tasks.append((task, f"code/{task}.py", ignored_lines))
        fragments += [(task, block.name, block.lines[0], block.lines[-1]) for block in program.blocks]
    return {
        "tasks": pd.DataFrame(tasks, columns=["task", "source", "ignore_lines"]),
        "fragments": pd.DataFrame(fragments, columns=["task", "fragment", "first_line", "last_line"]),
    }


def _config_text(tables: dict[str, pd.DataFrame], signal: str, seed: int) -> str:
    """Write the study's settings as TOML."""
    lines = [
        f'title = "Simulated study (signal: {signal}, seed: {seed})"',
        "simulated = true",
        'labels.demanding.description = "The simulated reader found this code demanding."',
    ]
    # Otherwise, a participant or a task without any highlight would be taken for not annotated.
    trials, highlights = tables["trials"], tables["highlights"]
    if any(highlights[key].nunique() < trials[key].nunique() for key in ("participant", "task")):
        lines.append("all_annotated = true")
    return "\n".join(lines) + "\n"


def _write_code(programs: dict[str, Program], folder: Path) -> None:
    folder.mkdir()
    for task, program in programs.items():
        (folder / f"{task}.py").write_text("\n".join(program.text) + "\n", encoding="utf-8")


def _write_lab_files(
    programs: dict[str, Program], tables: dict[str, pd.DataFrame], folder: Path, rng: np.random.Generator
) -> None:
    """Write the tracker's exports, the screenshots, and the labels both as a workbook and as CSV files."""
    write_exports(tables["fixations"], tables["samples"], folder / "exports", rng)

    (folder / "screens").mkdir()
    for task, program in programs.items():
        write_screen(program, folder / "screens" / f"{task}.png")

    with pd.ExcelWriter(folder / "labels.xlsx", "openpyxl") as workbook:
        for name in _LABEL_TABLES:
            tables[name].to_excel(workbook, sheet_name=name, index=False)
    (folder / "labels").mkdir()
    for name in _LABEL_TABLES:
        write_table(tables[name], folder / "labels" / f"{name}.csv")
