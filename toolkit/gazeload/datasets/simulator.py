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
from gazeload_base.errors import InputError
from gazeload_features.core.levels import TRIAL_KEYS

SIGNALS = ("fixation", "saccade", "pupil", "scanpath", "cluster", "none")
_MOST_TRIALS = 5000
_LABEL_SLIP_RATE = 0.04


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
    tables = _trial_tables(programs, participants, signal, rng) | _task_tables(programs)
    with staged_folder(Path(folder)) as scratch:
        (scratch / "code").mkdir()
        for task, program in programs.items():
            (scratch / "code" / f"{task}.py").write_text("\n".join(program.text) + "\n", encoding="utf-8")
        if raw:
            write_exports(tables["fixations"], tables["samples"], scratch / "exports", rng)
            (scratch / "screens").mkdir()
            for task, program in programs.items():
                write_screen(program, scratch / "screens" / f"{task}.png")
            with pd.ExcelWriter(scratch / "labels.xlsx", "openpyxl") as workbook:
                for name in ("trials", "highlights"):
                    tables[name].to_excel(workbook, sheet_name=name, index=False)
            (scratch / "labels").mkdir()
            tables = {f"labels/{name}": tables[name] for name in ("trials", "highlights")}
        else:
            config = f'title = "Simulated study (signal: {signal}, seed: {seed})"\nsimulated = true\n'
            config += 'labels.demanding.description = "The simulated reader found this code demanding."\n'
            named = tables["highlights"][TRIAL_KEYS].nunique().tolist()
            config += "all_annotated = true\n" * (named != [participants, tasks])
            (scratch / CONFIG_FILE).write_text(config, encoding="utf-8")
        for name, table in tables.items():
            write_table(table, scratch / f"{name}.csv")
    return Path(folder)


def _trial_tables(
    programs: dict[str, Program], participants: int, signal: str, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    # Without a signal no block is harder than another, or gaze could tell the label by telling the block.
    spread = 0.0 if signal == "none" else 0.8
    difficulty = {task: rng.normal(0, spread, len(program.blocks)) for task, program in programs.items()}
    fixations, samples, trials, highlights = [], [], [], []
    for number in range(1, participants + 1):
        reader = SimulatedReader.draw(rng)
        for task, program in programs.items():
            trial = {"participant": f"P{number:02}", "task": task}
            understood = rng.random() < 0.55
            demanding, highlighted = _demand(
                program, expit(difficulty[task] + (-2.2 if understood else 0.2)), rng
            )
            looked, measured = read_program(program, demanding, reader, signal, rng)
            fixations.append(pd.DataFrame({**trial, **looked}))
            samples.append(pd.DataFrame({**trial, **measured}))
            trials.append({**trial, "understood": int(understood)})
            highlights += [(*trial.values(), line, "demanding") for line in sorted(highlighted)]
    return {
        "fixations": pd.concat(fixations),
        "samples": pd.concat(samples),
        "trials": pd.DataFrame(trials),
        "highlights": pd.DataFrame(highlights, columns=["participant", "task", "line", "label"]),
    }


def _demand(program: Program, chances: np.ndarray, rng: np.random.Generator) -> tuple[set[int], set[int]]:
    """The lines that were demanding, and those that were highlighted: readers slip now and then."""
    demanding: set[int] = set()
    highlighted: set[int] = set()
    for block, chance in zip(program.blocks, chances, strict=True):
        lines = rng.choice(
            block.lines, rng.integers(len(block.lines) - 1, len(block.lines) + 1), replace=False
        )
        is_demanding, slips = rng.random() < chance, rng.random() < _LABEL_SLIP_RATE
        demanding.update(lines.tolist() if is_demanding else [])
        highlighted.update(lines.tolist() if is_demanding != slips else [])
    return demanding, highlighted


def _task_tables(programs: dict[str, Program]) -> dict[str, pd.DataFrame]:
    tasks = [
        (task, f"code/{task}.py", " ".join(map(str, program.blank_lines)))
        for task, program in programs.items()
    ]
    fragments = [
        (task, block.name, block.lines[0], block.lines[-1])
        for task, program in programs.items()
        for block in program.blocks
    ]
    return {
        "tasks": pd.DataFrame(tasks, columns=["task", "source", "ignore_lines"]),
        "fragments": pd.DataFrame(fragments, columns=["task", "fragment", "first_line", "last_line"]),
    }
