"""One simulated recording, written as each vendor's software would, and a short way to import files."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import gazeload

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"
TICKS = 133_755_699_786_101_422
# Four fixations of 200 ms, on lines 1, 2, 4 and 3, at 100 Hz.
POINTS = [(200, 110), (400, 130), (250, 170), (520, 150)]
LINES = [1, 2, 4, 3]
GAZE = pd.DataFrame(
    [(200 * n + t, *POINTS[n], 3.25 + n / 4, n + 1, LINES[n]) for n in range(4) for t in range(0, 200, 10)],
    columns=["t", "x", "y", "pupil", "fixation", "line"],
)


def imported(*paths, **options):
    """Import, and read back the written files with pandas alone."""
    folder = Path(tempfile.mkdtemp(dir=".")) / "study"
    result = gazeload.import_study(list(paths), folder, **options)
    ids = {"participant": str, "task": str, "word": str}
    tables = {
        path.stem: pd.read_csv(path, dtype=ids, keep_default_na=False, na_values=[""])
        for path in folder.glob("*.csv")
    }
    samples_path = folder / "samples.parquet"
    samples = pd.read_parquet(samples_path) if samples_path.exists() else None
    return SimpleNamespace(**tables, samples=samples, folder=folder, notes=" ".join(result.notes["note"]))


def warnings_of(study):
    return " ".join(study.import_notes.query("kind == 'warning'")["note"])


def imported_case(name, *, columns=(), code=(), labels=(), placement=None, trials=None, **reading):
    """Import a file or a folder of fixtures/inputs. `code` and `labels` lie beside it."""
    folder = (INPUTS / name).parent
    return imported(
        INPUTS / name,
        stimuli=gazeload.Stimuli(code=[folder / path for path in code], placement=placement),
        reading=gazeload.Reading(columns=dict(columns), **reading),
        trials=trials,
        labels=[folder / path for path in labels],
    )


def saved(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def table(columns, separator=",", **options):
    return pd.DataFrame(columns).to_csv(index=False, sep=separator, lineterminator="\n", **options)


def asc():
    rows = ["** CONVERTED FROM made_up.edf", "MSG\t0 TRIALID loop", "START\t0 \tLEFT\tSAMPLES\tEVENTS"]
    rows += [f"{row.t}\t{row.x:.1f}\t{row.y:.1f}\t{row.pupil}\t..." for row in GAZE.itertuples()]
    rows += [f"EFIX L {200 * n} {200 * n + 190} 200 {x} {y} 900" for n, (x, y) in enumerate(POINTS)]
    return "\n".join([*rows, "END\t800 \tSAMPLES\tEVENTS\tRES\t40.0\t40.0", ""])


def pro_lab(time="Recording timestamp", per_ms=1, duration="Gaze event duration", pixels=""):
    columns = {time: GAZE["t"] * per_ms, "Sensor": "Eye Tracker", "Participant name": "P1", "Skill": "expert"}
    columns |= {"Recording name": "R1", "Presented Stimulus name": "loop", "Eye movement type": "Fixation"}
    for axis in "XY":
        columns[f"Gaze point {axis} (MCSnorm)"] = 0.5
        columns |= {f"{kind} point {axis}{pixels}": GAZE[axis.lower()] for kind in ("Gaze", "Fixation")}
    columns |= {
        "Pupil diameter left": GAZE["pupil"],
        duration: 200,
        "Eye movement type index": GAZE["fixation"],
    }
    return table(columns, "\t", decimal=",", float_format="%.3f")


def old_studio():
    columns = {"Timestamp": GAZE["t"], "GazePointXLeft": GAZE["x"], "GazePointYLeft": GAZE["y"]}
    columns |= {"PupilLeft": GAZE["pupil"], "ValidityLeft": 0, "FixationIndex": GAZE["fixation"]}
    columns |= {"FixationDuration": 200, "StimuliName": "loop.png"}
    return "Data properties:\n\nParticipant:\tP1\n\n" + table(columns, "\t")


def gazepoint():
    start = (GAZE["fixation"] - 1) * 0.2
    columns = {"MEDIA_NAME": "loop", "TIME(2026/01/01 10:00:00.000)": GAZE["t"] / 1000, "FPOGS": start}
    columns |= {"FPOGD": (GAZE["t"] + 10) / 1000 - start, "FPOGID": GAZE["fixation"], "FPOGV": 1, "BPOGV": 1}
    for kind in "FB":
        columns |= {f"{kind}POGX": GAZE["x"] / 1920, f"{kind}POGY": GAZE["y"] / 1080}
    return table(columns | {"LPMM": GAZE["pupil"], "LPMMV": 1, "RPMM": 9.0, "RPMMV": 0})


def smi():
    columns = {"Time": GAZE["t"] * 1000, "Type": "SMP", "Trial": 1, "R Pupil Diameter [mm]": GAZE["pupil"]}
    header, *rows = table(columns | {"R POR X [px]": GAZE["x"], "R POR Y [px]": GAZE["y"]}, "\t").splitlines()
    return "\n".join(["## [iView]", "## Subject:\tP1", header, "0\tMSG\t1\t# Message: loop.jpg", *rows, ""])


def imotions(gaze=GAZE, separator=",", stimulus="loop", **others):
    onsets = gaze.groupby("fixation")["t"].transform("min")
    columns = {"Timestamp": gaze["t"], "EventSource": 1, "SlideEvent": "", "SourceStimuliName": stimulus}
    for eye in ("Left", "Right"):
        columns |= {f"ET_Gaze{eye}x": gaze["x"], f"ET_Gaze{eye}y": gaze["y"], f"ET_Pupil{eye}": gaze["pupil"]}
    columns |= {"Fixation Index": gaze["fixation"], "Fixation X": gaze["x"], "Fixation Y": gaze["y"]}
    columns |= {"Fixation Start": onsets, "Fixation Duration": 200, "EventSource ": 1, **others}
    rows = pd.DataFrame(columns).astype(dict.fromkeys(others, "string"))
    other_sensor = pd.DataFrame({"Timestamp": gaze["t"].iloc[::7] + 0.5, "GSR": 1.5})
    rows = pd.concat([rows, other_sensor]).sort_values("Timestamp")
    body = table(rows, separator, decimal="," if separator == ";" else ".").replace(
        "EventSource ", "EventSource"
    )
    names = body.partition("\n")[0].partition(separator)[2]
    head = [f"#INFO{separator * 9}", f"#Respondent Name{separator}P1{separator * 8}", "#METADATA"]
    return "\n".join([*head, f"Timestamp{separator}{names}", f"#DATA{separator * 9}", body])


def old_imotions():
    columns = {
        "Name": "P1",
        "StimulusName": "loop",
        "Timestamp": "20160101_100000000",
        "TimeSignal": GAZE["t"],
    }
    columns |= {"GazeLeftx": GAZE["x"], "GazeLefty": GAZE["y"], "PupilLeft": GAZE["pupil"]}
    columns |= {"FixationSeq": GAZE["fixation"], "FixationStart": GAZE["fixation"] * 200 + 5000}
    return "#Study name : made up\n\n" + table(columns | {"FixationDuration": 200}, "\t")


def data_viewer():
    rows = GAZE.drop_duplicates("fixation")
    columns = {"RECORDING_SESSION_LABEL": "P1", "TRIAL_INDEX": 1, "CURRENT_FIX_START": rows["t"]}
    columns |= {"CURRENT_FIX_DURATION": 200, "CURRENT_FIX_X": rows["x"], "CURRENT_FIX_Y": rows["y"]}
    return table(columns | {"snippet": "loop"}, "\t")


def data_viewer_samples():
    columns = {"RECORDING_SESSION_LABEL": "P1", "TRIAL_INDEX": 1, "TIMESTAMP": GAZE["t"] + 77_000}
    columns |= {"LEFT_GAZE_X": ".", "LEFT_GAZE_Y": ".", "RIGHT_GAZE_X": GAZE["x"], "RIGHT_GAZE_Y": GAZE["y"]}
    return table(columns | {"RIGHT_PUPIL_SIZE": GAZE["pupil"], "snippet": "loop"}, "\t")


def plain():
    columns = {"participant": "P1", "task": "loop", "time_ms": GAZE["t"], "x": GAZE["x"], "y": GAZE["y"]}
    return table(columns | {"pupil": GAZE["pupil"]})


def event_ids(gaze):
    return TICKS + gaze["t"].round().astype("int64") * 10_000


def itrace_core(gaze=GAZE, session=7, task="loop"):
    rows = [
        f'<response event_id="{event}" tracker_time="{round(row.t * 1000)}" x="{row.x}" y="{row.y}" '
        f'left_pupil_diameter="{row.pupil}" left_validation="1" '
        'right_pupil_diameter="9" right_validation="0"/>'
        for event, row in zip(event_ids(gaze), gaze.itertuples(), strict=True)
    ]
    head = f'<itrace_core session_id="{session}" task_name="{task}" participant_id="P1">'
    return "\n".join([head, "<gazes>", *rows, "</gazes>", "</itrace_core>"])


def itrace_plugin(gaze=GAZE, session=7, paths=r"C:\work\src\Loop.java"):
    rows = [
        f'<response event_id="{event}" x="{row.x}" y="{row.y}" source_file_path="{row.path}" '
        f'source_file_line="{row.line}" source_file_col="{row.fixation % 5 + 1}"/>'
        for event, row in zip(event_ids(gaze), gaze.assign(path=paths).itertuples(), strict=True)
    ]
    return "\n".join(
        [f'<itrace_plugin session_id="{session}">', "<gazes>", *rows, "</gazes></itrace_plugin>"]
    )


def toolkit_database(path, runs=("IDT,100", "IVT,50")):
    """The first run has only two of the fixations."""
    gaze = GAZE.assign(
        event_time=event_ids(GAZE), session_id=7, source_file_line=GAZE["line"], source_file_col=2
    )
    starts = gaze.drop_duplicates("fixation").rename(columns={"event_time": "fixation_start_event_time"})
    starts = starts.assign(duration=200, fixation_target="Loop.java", token="for")
    tables = {
        "session": pd.DataFrame({"session_id": [7], "participant_id": "P1", "task_name": "loop"}),
        "gaze": gaze[["event_time", "session_id", "x", "y"]].assign(
            left_pupil_diameter=gaze["pupil"], left_validation=1
        ),
        "ide_context": gaze[["event_time", "source_file_line", "source_file_col"]].assign(
            gaze_target="Loop.java"
        ),
        "fixation_run": pd.DataFrame(
            {"fixation_run_id": range(len(runs)), "session_id": 7, "filter": list(runs)}
        ),
        "fixation": pd.concat([starts[:2].assign(fixation_run_id=0), starts.assign(fixation_run_id=1)]),
    }
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        for name, rows in tables.items():
            rows.to_sql(name, database, index=False)
    return Path(path)


def wandering_gaze(fixations, seed=0):
    """Like GAZE, but long and never the same, at 120 Hz."""
    rng = np.random.default_rng(seed)
    times = np.arange(fixations * 24) * 1000 / 120
    lines, across = rng.integers(1, 30, fixations).repeat(24), rng.integers(100, 900, fixations).repeat(24)
    columns = {"t": times, "x": across, "y": 100 + 20 * lines, "pupil": 3.5, "line": lines}
    return pd.DataFrame(columns).assign(fixation=np.arange(len(times)) // 24 + 1)


TEXT_FORMATS = {
    "eyelink": asc,
    "pro lab": pro_lab,
    "old studio": old_studio,
    "gazepoint": gazepoint,
    "smi": smi,
    "imotions": imotions,
    "old imotions": old_imotions,
    "data viewer": data_viewer,
    "data viewer samples": data_viewer_samples,
    "itrace core": itrace_core,
    "itrace plugin": itrace_plugin,
    "table": plain,
}
