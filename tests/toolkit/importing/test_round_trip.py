"""One simulated study, written in each format with that format's ordinary variations, comes back the same."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from gazeload import Detection, Editor, Reading, Stimuli
from made_up_exports import TICKS, imported, saved

SCREEN, STEP_MS, TASKS = (1920, 1080), 10, ("loop", "sort", "tree")
EDITOR = Editor(left=100, top=100, character_width=12, line_height=40)


def simulated_gaze():
    """Two people read three tasks, and blink once in each. `t` is a person's own clock."""
    rng, trials = np.random.default_rng(0), []
    for person in ("P1", "P2"):
        for number, task in enumerate(TASKS):
            lengths = rng.integers(15, 40, 12)
            lines = (1 + np.cumsum(rng.integers(2, 8, 12)) % 10).repeat(lengths)
            gaze = pd.DataFrame({"person": person, "task": task, "number": number + 1, "line": lines})
            gaze["t"] = number * 6000 + gaze.index * STEP_MS
            gaze["x"], gaze["y"] = rng.integers(110, 450, 12).repeat(lengths), 80 + 40 * lines
            gaze["pupil"] = rng.uniform(3, 4, len(gaze)).round(2)
            gaze.loc[lengths[:5].sum() : lengths[:5].sum() + 13, ["x", "y", "pupil"]] = np.nan
            trials.append(gaze)
    return pd.concat(trials, ignore_index=True)


GAZE = simulated_gaze()


class Lab:
    """The choices that a lab's software and habits make."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.eye, self.clock = self.pick("Left", "Right"), self.pick(0, 73_000, 8_640_000)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def table(self, columns, lost=""):
        separator, decimal = self.pick(("\t", "."), ("\t", ","), (",", "."), (";", ","))
        table = pd.DataFrame(columns)
        table = self.pick(table, table.rename(columns=str.upper), table.rename(columns=str.lower))
        return table.to_csv(index=False, sep=separator, decimal=decimal, na_rep=lost, lineterminator="\n")

    def save(self, name, text, encodings=("utf-8", "utf-8-sig", "utf-16")):
        content = text.replace("\n", self.pick("\n", "\r\n")).encode(self.pick(*encodings))
        saved(*self.pick((f"exports/{name}", content), (f"exports/{name}.gz", gzip.compress(content))))


def plain(lab, gaze, person):
    columns = {"participant": person, "task": gaze["task"], "time_ms": gaze["t"] + lab.clock}
    text = lab.table(columns | {name: gaze[name] for name in ("x", "y", "pupil")}, lab.pick("", "NA", "NaN"))
    lab.save(f"{person}.csv", lab.pick("", "Reading study\n\n") + text)


def eyelink(lab, gaze, person):
    rows, offset = ["** CONVERTED FROM simulated.edf", "MSG\t0 GAZE_COORDS 0.00 0.00 1919.00 1079.00"], 1
    for task, part in gaze.assign(t=gaze["t"] + lab.clock + offset).groupby("task"):
        first, last = part["t"].iloc[[0, -1]]
        rows += [f"MSG\t{first} TRIALID {task}", f"START\t{first} \t{lab.eye.upper()}\tSAMPLES\tEVENTS"]
        rows += [
            f"{row.t}\t  .\t  .\t0.0\t..."
            if np.isnan(row.x)
            else f"{row.t}\t{row.x}\t{row.y}\t{row.pupil}\t..."
            for row in part.itertuples()
        ]
        rows += [f"END\t{last + 1} \tSAMPLES\tEVENTS", f"MSG\t{last + 2} TRIAL_RESULT 0"]
    lab.save(f"{person}.asc", "\n".join([*rows, ""]), ["utf-8"])


def data_viewer(lab, gaze, person):
    columns = {"RECORDING_SESSION_LABEL": person, "TRIAL_INDEX": gaze["number"], "task": gaze["task"]}
    columns["TIMESTAMP"] = gaze["t"] + lab.clock
    for eye in ("Left", "Right"):
        part = gaze if eye == lab.eye else gaze[["x", "y", "pupil"]] * np.nan
        columns |= {
            f"{eye}_GAZE_X": part["x"],
            f"{eye}_GAZE_Y": part["y"],
            f"{eye}_PUPIL_SIZE": part["pupil"],
        }
    lab.save(f"{person}.txt", lab.table(columns, "."))


def pro_lab(lab, gaze, person):
    unit, per_ms = lab.pick((" [ms]", 1), (" [μs]", 1000), ("", 1000))
    columns = {f"Recording timestamp{unit}": (gaze["t"] + lab.clock) * per_ms, "Sensor": "Eye Tracker"}
    columns |= {"Participant name": person, "Recording name": "R1", "Presented Stimulus name": gaze["task"]}
    pixels = lab.pick("", " [DACS px]")
    columns |= {f"Gaze point X{pixels}": gaze["x"], f"Gaze point Y{pixels}": gaze["y"]}
    lab.save(f"{person}.tsv", lab.table(columns | {f"Pupil diameter {lab.eye.lower()}": gaze["pupil"]}))


def studio(lab, gaze, person):
    known = gaze.fillna(-1)
    columns = {"Timestamp": gaze["t"], "StimuliName": gaze["task"] + lab.pick(".png", ".JPG")}
    columns |= {f"GazePointX{lab.eye}": known["x"], f"GazePointY{lab.eye}": known["y"]}
    columns |= {f"Pupil{lab.eye}": known["pupil"], f"Validity{lab.eye}": 4 * gaze["x"].isna()}
    table = pd.DataFrame(columns).to_csv(index=False, sep="\t", lineterminator="\n")
    lab.save(f"{person}.tsv", f"Data properties:\n\nParticipant:\t{person}\n\n{table}")


def gazepoint(lab, gaze, person):
    is_valid, known = gaze["x"].notna().astype(int), gaze.ffill()
    columns = {"MEDIA_NAME": gaze["task"], "TIME(2026/01/01 10:00:00.000)": gaze["t"] % 6000 / 1000}
    columns |= {"BPOGX": known["x"] / SCREEN[0], "BPOGY": known["y"] / SCREEN[1], "BPOGV": is_valid}
    columns |= {f"{lab.eye[0]}PMM": known["pupil"], f"{lab.eye[0]}PMMV": is_valid}
    lab.save(f"{person}_all_gaze.csv", lab.table(columns))


def smi(lab, gaze, person):
    eye = lab.eye[0]
    rows = ["## [iView]", f"## Subject:\t{person}"]
    rows.append(f"Time\tType\tTrial\t{eye} Pupil Diameter [mm]\t{eye} POR X [px]\t{eye} POR Y [px]")
    for task, part in gaze.fillna(0).assign(t=(gaze["t"] + lab.clock) * 1000).groupby("task"):
        rows.append(f"{part['t'].iloc[0]}\tMSG\t1\t# Message: {task}.jpg")
        rows += [f"{row.t}\tSMP\t1\t{row.pupil:.2f}\t{row.x:.2f}\t{row.y:.2f}" for row in part.itertuples()]
    lab.save(f"{person}.txt", "\n".join([*rows, ""]))


def begaze(lab, gaze, person):
    columns = {"RecordingTime [ms]": gaze["t"] + lab.clock, "Trial": "Trial00" + gaze["number"].astype(str)}
    columns |= {"Stimulus": gaze["task"] + ".png", "Participant": person, "Category Group": "Eye"}
    columns[f"Pupil Diameter {lab.eye} [mm]"] = gaze["pupil"]
    columns |= {f"Point of Regard {lab.eye} {axis} [px]": gaze[axis.lower()] for axis in "XY"}
    lab.save(f"{person}.txt", lab.table(columns, lab.pick("-", "0")))


def imotions(lab, gaze, person):
    columns = {"Row": range(len(gaze)), "Timestamp": gaze["t"] + lab.clock, "SourceStimuliName": gaze["task"]}
    for eye in ("Left", "Right"):
        columns |= {f"ET_Gaze{eye}x": gaze["x"], f"ET_Gaze{eye}y": gaze["y"], f"ET_Pupil{eye}": gaze["pupil"]}
    table = pd.DataFrame(columns).to_csv(index=False, na_rep="-1", lineterminator="\n")
    lab.save(f"{person}.csv", f"#INFO,,\n#Respondent Name,{person},\n#DATA,,\n{table}")


def itrace(lab, gaze, person):
    eye = lab.eye.lower()
    for task, part in gaze.groupby("task"):
        rows = [
            f'<response event_id="{TICKS + row.t * 10_000}" x="{row.x}" y="{row.y}" '
            f'{eye}_pupil_diameter="{row.pupil}" {eye}_validation="{int(row.x > 0)}"/>'.replace("nan", "NaN")
            for row in part.itertuples()
        ]
        head = f'<itrace_core session_id="{person}{task}" task_name="{task}" participant_id="{person}">'
        text = "\n".join([head, "<gazes>", *rows, "</gazes></itrace_core>"])
        lab.save(f"{person}/itrace_core-{task}.xml", text, ["utf-8", "utf-8-sig"])


def bids(lab, gaze, person):
    unit, per_ms = lab.pick(("ms", 1), ("s", 0.001))
    origin, stem = lab.pick("top", "bottom"), f"exports/sub-{person}/beh/sub-{person}_task-read"
    about = {
        "PhysioType": "eyetrack",
        "SamplingFrequency": 100,
        "StartTime": 0,
        "RecordedEye": lab.eye.lower(),
    }
    about |= {"Columns": ["timestamp", "x_coordinate", "y_coordinate", "pupil_size"]}
    saved(f"{stem}_recording-eye1_physio.json", json.dumps(about | {"timestamp": {"Units": unit}}))
    shown = {"ScreenOrigin": [origin, "left"], "ScreenResolution": SCREEN}
    saved(f"{stem}_events.json", json.dumps({"StimulusPresentation": shown}))
    rows = gaze.assign(t=(gaze["t"] + lab.clock) * per_ms)
    rows = rows if origin == "top" else rows.assign(y=SCREEN[1] - rows["y"])
    text = rows[["t", "x", "y", "pupil"]].to_csv(sep="\t", header=False, index=False, na_rep="n/a")
    saved(f"{stem}_recording-eye1_physio.tsv.gz", gzip.compress(text.encode()))
    events = "".join(f"{6 * number}\t5.5\t{task}.png\n" for number, task in enumerate(TASKS))
    saved(f"{stem}_events.tsv", "onset\tduration\tstim_file\n" + events)


def from_trial_start(table):
    starts = table.groupby(["participant", "task"])["time_ms"].transform("min")
    return table.assign(time_ms=table["time_ms"] - starts)


@pytest.mark.parametrize(
    "write", [plain, eyelink, data_viewer, pro_lab, studio, gazepoint, smi, begaze, imotions, itrace, bids]
)
def test_the_study_comes_back(write):
    lab = Lab([0, len(write.__name__)])
    for person, part in GAZE.groupby("person"):
        write(lab, part, person)
    for task in TASKS:
        saved(f"code/{task}.py", f"{task} = 'a line of thirty characters'\n" * 10)
    study = imported(
        "exports",
        reading=Reading(screen=SCREEN, columns={"task": "task"} if write is data_viewer else {}),
        detection=Detection(screen_mm=530, distance_mm=600),
        stimuli=Stimuli(code=Path("code"), editor=EDITOR),
    )

    people = ("sub-" if write is bids else "") + GAZE["person"]
    truth = from_trial_start(GAZE.assign(participant=people, time_ms=GAZE["t"]))
    kept = ["participant", "task", "time_ms", "x", "y", "pupil"]
    samples = from_trial_start(study.samples.astype({"participant": str, "task": str}))
    samples = samples.sort_values(kept[:3], ignore_index=True)
    assert_frame_equal(samples[kept], truth[kept], check_dtype=False, atol=0.01)

    looks = truth.dropna()
    looks = looks[looks[["task", "x", "y"]].ne(looks[["task", "x", "y"]].shift()).any(axis=1)]
    places = ["participant", "task", "line", "x"]
    fixations = study.fixations.sort_values(["participant", "task", "onset_ms"]).round({"x": 0})
    # The blink leaves too little of some fixations.
    assert set(map(tuple, fixations[places].to_numpy())) <= set(map(tuple, looks[places].to_numpy()))
    assert len(fixations) >= len(looks) - 6
    assert set(study.import_notes["kind"]) <= {"read", "assumed"}
