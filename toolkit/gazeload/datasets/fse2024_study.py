"""The data of Alakmeh, Reich, Jäger and Fritz (FSE 2024), as a study."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from gazeload.datasets.package import Package
from gazeload.importing.readers.box_files import align_words, read_interest_areas, rebuild_text
from gazeload.importing.readers.dataviewer import onsets_from_durations, read_fixation_report
from gazeload.io.raw_table import name_lookup
from gazeload.io.table_reading import decode, parse_text
from gazeload.io.writing import write_table
from gazeload.study.config import CONFIG_FILE
from gazeload.study.trial_order import ORDER, ORDER_TABLE
from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_features.core.levels import TRIAL_KEYS
from gazeload_features.syntax.words import with_unix_line_ends

# Paths in the authors' repository.
REPORT = "raw_fixation_reports/fix_report_{}.txt"
BOXES = "code_snippets_and_comprehension_tasks/IAs/IA-{}.ias"
SOURCE = "code_snippets_and_comprehension_tasks/code_snippets/original_naming/{}.py"
AREAS = "code_snippets_and_comprehension_tasks/IAs/AOI_IA_IDXS.csv"
# The checksum of each sitting's report. " 2" marks a second sitting of the same person.
SITTINGS = {
    "P001": "318cc50c653a0f8171de265efeb38adb680b3db8",
    "P101": "3b0b716725fe0bfdd5f75535a56669cec3729ebb",
    "P102": "19c192d5802a313ba4055b631b5cb7f7e0903f27",
    "P103": "4db1e3deebac6576a6c42aa1c6b52165785e7495",
    "P104 2": "79a6803068705ad0215febd5bc29f74f8d03a30b",
    "P104": "1ded84535e0f659b323ad3a604e2cdd536c3ef77",
    "P107 2": "425a0afcc733620ac58d798fa1119262cf01a464",
    "P107": "e899729eabfc51a68fbb95ebd36e88407412e316",
    "P108 2": "7c1e5ace84324d24b5249ecee205ca21d6fc22bd",
    "P108": "7ceb559eff5be859fc343b6654297804a005fea7",
    "P201": "7d0009eaabeeac9b7d9153e80a0e0711019ff322",
    "P202": "82597f4f5be0a542ec66013a579d509bfd9cae29",
    "P203": "8927796a9431aaecfd5d6050cd409a417372694f",
    "P204": "2e0e7d5463205bbaca975f112d636f10f9268b46",
    "P205": "67cf1c59b33a2689e9ca23fe0d596f46f929b8e1",
    "P206": "59871ff70bc9ac87f267dbd120003a12e81b856e",
    "P207": "d11b81e885755ad58caeeedf7a26ddd4c44558b1",
    "P208": "11e8ae754fe7141911ceaf1c90ec9b160654e82b",
    "P301": "7c0843d2087143c54416e37b8ea1fcda931b8aae",
    "P302": "ea60d2eac89f3df42e8d51a7009897a664211f68",
    "P303": "8836244812a6d70d4cad51d07262eecc692422c1",
    "P304": "75646cdd3da8b8b3fac5456333bbf6d85f360049",
    "P305": "5982730736d63ba5ff558c1bda60334b8c795d2d",
    "P306": "1221fa21dd2deae54df616a981194f400f7a035f",
    "P501": "aef425ed18f9c85853fb6df8cb2aa904cd3fb0a7",
    "P502": "a281497a7cdee69dfedfedd2c948df50b894cf36",
    "P503": "bb3cb732f02f207871bebd14c2a72ddc8b4d8ab3",
    "P505": "0ae4a69a9c2d86ff4fa3fcc1326ba31ef3235151",
    "P507": "3132f7c0106bd70058f86c86d752b7432c6c2f81",
    "P508": "ee1d870bef35987f7e5d756e8a233ae0ad0d9cf2",
}
# The checksums of each snippet's boxes and of its source.
SNIPPETS = {
    "10-177-V1": ("cb8bfbb9ae43f0fd4ab6ab5ac98c3a41234bf58b", "3b7eda1511343f657dd367af287e47a840fb4c57"),
    "10-177-V2": ("cb8bfbb9ae43f0fd4ab6ab5ac98c3a41234bf58b", "3b7eda1511343f657dd367af287e47a840fb4c57"),
    "10-181-V2": ("a1e003009196f3ccf8ebcbb411ce150d08321016", "7d78ee738887ad0525620b7a64547b050d760a33"),
    "10-258-V1": ("732326cc65e9d517693e2efa63e0700997c1a356", "630ba252310c211e6724b77565c413e57a8d3bb5"),
    "10-258-V2": ("4a19a625a2888b37cfb64d37dfc116e42ab8c11a", "472d0dc2014c27cb67d3b14987ecf1b79e94921d"),
    "10-258-V3": ("73a953dcc01bc19639e6a21fde64b3a068354313", "54c475bfed35512aa9c7b07e7ec451149f4eff73"),
    "10-928-V1": ("73444350f5e015646dea38d44d019fc8b743fd60", "c63ea3a842fa9dae51f920dd37ec5f7eb7f2a7df"),
    "10-928-V2": ("b5660e0d2850a27c26b56ccd88fad6564b5cdb06", "6210d0b5110f915906ec0488e5e0bff3b60d7b26"),
    "142-929-V1": ("ef9d91d3f9b91c9891539a58c9a242a9c1e3e5be", "3bb9c003dd33c7e5d5530d96f17cb672ac76e407"),
    "142-929-V2": ("a76ab9b425dc09d090daeab2b2737e9cf5dee6b5", "cd975416030d475d94acb8f7205a7ab4de8ef9b5"),
    "189-1871-V1": ("b34365eb22681d532fc61f9ad01274547e0fd8f8", "00b55312b8ed8ea7c4db2022aa7c1871d0b1a743"),
    "189-1871-V2": ("adcc6f65c4fee6b9a70b47e250233cf0bf05cd77", "292a85cf3d24bc187ede0487fdbff2197650a2ad"),
    "366-143-V1": ("8e13147a80976008b798490ad24fe210a39378f0", "3d666705a2b2b7906ac6bc1bdf09ac78a217e90d"),
    "369-1404-V1": ("66cbe2c47166af86d8005d98265a7b37c4aa5acd", "06334da0505156fecd997a7e09b1ecaf2424c765"),
    "49-510-V1": ("25af0ca23ea8ca815d663f7dffdeac310a240ceb", "1add9813807fc36c5e397164f97b37cb0134ab84"),
    "49-510-V2": ("84d51255d7ce49ce37a0c234f501f940d83c2d1c", "81d85d631f581cb81087c8b78ac586e7cf9ef992"),
    "49-76-V3": ("c23cb912afd77b14927c50ee74ce05b069dd2d5e", "fb57b88e09958798bd1001dd51c3195a2e9c436a"),
    "A1117-2696": ("df71d52a8ebe3447fe6daab61b34128801003ffc", "fbc510fcedbfae6a81993a71dd636df2a01841bf"),
    "A1117-384": ("a18ac44813b94052df864bcdf038baa0501ee3ab", "ff92d5f304eb1080ab1a5540fd510dc18bb0d6bb"),
    "A189-895": ("6f68a621e8f08035a2cf83ab7d149ebcab40793b", "62c90392eb8ce7f007383d3992bf703b5a00b5d9"),
    "A34-6": ("cb7c8e07022b1e1beeaae5edebbe2ac837fa50e7", "beceb7738a2a5f340406a7118f3d06757159ced9"),
    "A49-7086": ("9f703b0b157c3d763b27f874ce586335301f631f", "44a832c64b625521e4b7e797ad8ea9a3a80f866c"),
    "A84-600": ("b3496009b1eb51846fa8e01524aa4c77c39a18cf", "34318c7455002fdb6eb1164cbf140f770ea540fa"),
}
PACKAGE = Package(
    "Taremeh/predicting-code-comprehension-eye-tracking",
    "f2b843fd89f5dc866b220b2130cc3f594bdf144e",
    {
        AREAS: "ed7c43524fbcaaa4780baccf8de154273932aedf",
        **{REPORT.format(sitting): checksum for sitting, checksum in SITTINGS.items()},
        **{BOXES.format(snippet): boxes for snippet, (boxes, _) in SNIPPETS.items()},
        **{SOURCE.format(snippet): source for snippet, (_, source) in SNIPPETS.items()},
    },
    optional=[SOURCE.format(snippet) for snippet in SNIPPETS],
)
# The authors' own columns in the fixation reports.
_SNIPPET = "code_snippet_id"
_RATING = "CS_SUBJ_DIFFICULTY"
_ANSWER = "KEY_STROKE"
_CORRECT = "correct_option"
_CODE_PANE_PX = (430, 1400)
# The paper cuts at the study's mean rating. The cut defines the target, so no fold estimates it again.
_MEAN_RATING = 2.855
_CONFIG = f"""\
# Recorded and labelled by Alakmeh, Reich, Jäger and Fritz and their participants:
# doi.org/10.1145/3660795
# From github.com/{PACKAGE.repository}, commit {PACKAGE.commit}.
title = "Alakmeh, Reich, Jäger and Fritz, FSE 2024"

[setup]
fixations = "taken from the authors' files"

[labels.comprehension]
description = "The reader answered the question about the code correctly. No answer counts as wrong."

[labels.rating]
description = "How easy the reader found the code, from 1 (very difficult) to 5 (very easy)."

[labels.difficulty]
description = "The reader rated the code as harder than the study's mean rating of {_MEAN_RATING}."
"""
_REMEDY = f"Use the file of github.com/{PACKAGE.repository}."


def write_study(files: Mapping[str, bytes], folder: Path) -> None:
    """Turn the package's files into a study, in an empty folder."""
    reports = pd.concat(
        [_read_report(files, REPORT.format(sitting)) for sitting in SITTINGS], ignore_index=True
    )
    notice("The reports have no onsets. They are rebuilt from the durations, so saccades take no time.")
    without_source = [snippet for snippet in SNIPPETS if SOURCE.format(snippet) not in files]
    if without_source:
        notice(
            f"The package lacks the source of {len(without_source)} snippets. "
            "Their text is rebuilt from the word boxes."
        )

    (folder / "code").mkdir()
    words_by_task = {_task_id(snippet): _write_code(files, snippet, folder / "code") for snippet in SNIPPETS}
    words = pd.concat(words_by_task, names=["task"])

    trials = reports.drop_duplicates(TRIAL_KEYS)
    tables = {
        "fixations": _fixation_table(reports, words),
        "trials": _label_table(trials),
        ORDER_TABLE: trials.rename(columns={"trial": ORDER})[[*TRIAL_KEYS, ORDER]],
        "tasks": _task_table(words.index.unique("task")),
        "fragments": _fragment_table(files[AREAS], words),
    }
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    (folder / CONFIG_FILE).write_text(_CONFIG, encoding="utf-8")


def _task_id(snippet: str) -> str:
    """Give a snippet's id in the reports. One has another id there than in the names of its files."""
    return snippet.replace("10-177", "10-117")


def _read_report(files: Mapping[str, bytes], path: str) -> pd.DataFrame:
    """Read one sitting's fixations. As in the paper, the trials on snippets without boxes are dropped."""
    report = read_fixation_report(files[path], path, [_SNIPPET, _RATING, _ANSWER, _CORRECT])
    for column in ("x", "y", "pupil", "area"):
        if column not in report:
            raise InputError(f"{path} lacks each fixation's {column}. {_REMEDY}")
    report = report.assign(onset_ms=onsets_from_durations(report), task=report[_SNIPPET])
    tasks = [_task_id(snippet) for snippet in SNIPPETS]
    return report[report["task"].isin(tasks)]


def _write_code(files: Mapping[str, bytes], snippet: str, folder: Path) -> pd.DataFrame:
    """Write a snippet's code into the folder, and return the place of each of its word boxes in that code."""
    boxes_path = BOXES.format(snippet)
    source_path = SOURCE.format(snippet)
    boxes = read_interest_areas(files[boxes_path], boxes_path)
    if source_path in files:
        origin = source_path
        text = with_unix_line_ends(decode(files[source_path], source_path))
    else:
        origin = boxes_path
        text = rebuild_text(boxes)
    (folder / f"{_task_id(snippet)}.py").write_text(text, encoding="utf-8", newline="\n")
    return align_words(boxes, text, origin)


def _fixation_table(reports: pd.DataFrame, words: pd.DataFrame) -> pd.DataFrame:
    """Give each fixation the place of its word box. Those on the question and the answers get no line."""
    is_on_code = reports["x"].between(*_CODE_PANE_PX)
    table = reports.drop(columns="word", errors="ignore")
    table = table.assign(area=reports["area"].where(is_on_code).astype("Int64"))
    table = table.join(words, on=["task", "area"])
    columns = [*TRIAL_KEYS, "onset_ms", "duration_ms", "line", "column", "word", "x", "y", "pupil"]
    return table[columns].convert_dtypes()


def _label_table(trials: pd.DataFrame) -> pd.DataFrame:
    """Derive the labels from one row of the reports for each trial."""
    rating = pd.to_numeric(trials[_RATING], errors="coerce").convert_dtypes()
    return trials[TRIAL_KEYS].assign(
        comprehension=(trials[_ANSWER] == trials[_CORRECT]).astype(int),
        # The authors' ratings rise with ease. Their AUCs hold for either class as the positive one.
        difficulty=(rating < _MEAN_RATING).astype("Int64"),
        rating=rating,
    )


def _task_table(tasks: pd.Index) -> pd.DataFrame:
    """List each task's source and family. The versions of one snippet are a family."""
    families = tasks.str.replace(r"-V\d+$", "", regex=True)
    return pd.DataFrame({"task": tasks, "source": "code/" + tasks + ".py", "family": families})


def _fragment_table(content: bytes, words: pd.DataFrame) -> pd.DataFrame:
    """Read the authors' large areas. Each runs from its first word's line to the line before the next."""
    columns = [_SNIPPET, "AOI_ID", "IA_idx_start"]
    raw = parse_text(content, AREAS, name_lookup(columns, {}))
    raw.require(columns, _REMEDY)
    fragments = pd.DataFrame(
        {
            "task": raw.text(_SNIPPET).map(_task_id),
            "fragment": "area " + raw.text("AOI_ID"),
            "area": raw.numbers("IA_idx_start").clip(1).astype("Int64"),
        }
    )
    fragments = fragments.join(words["line"].rename("first_line"), on=["task", "area"], how="inner")

    last_lines = words.groupby("task")["line"].max()
    after_the_end = fragments["task"].map(last_lines) + 1
    next_starts = fragments.groupby("task")["first_line"].shift(-1).fillna(after_the_end)
    return fragments.drop(columns="area").assign(last_line=next_starts.astype(int) - 1)
