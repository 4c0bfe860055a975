"""`check`: each fault is found where it lies, and has a remedy that works."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import Editor, Reading, Stimuli


@pytest.fixture
def tables(simulated):
    return {path.stem: pd.read_csv(path) for path in simulated.glob("*.csv")}


def problems(study, **options):
    """List the errors and warnings, each of which must have a remedy."""
    findings = gazeload.check(study, **options).findings.query("severity != 'note'").fillna("")
    assert (findings["remedy"] != "").all()
    return set(map(tuple, findings[["severity", "code", "participant", "task"]].to_numpy()))


def test_a_sound_study_has_no_problem(simulated):
    result = gazeload.check(simulated)
    assert set(result.findings["severity"]) <= {"note"}
    assert result.trials["rate_hz"].tolist() == pytest.approx([60] * 18, abs=0.1)
    assert result.balance.query("target == 'understood'")["rows"].sum() == 18


FAULTS = {
    ("error", "data_loss"): (
        "samples",
        lambda rows: rows.assign(x=np.where(rows.index % 3 == 0, 500, np.nan)),
    ),
    ("warning", "data_loss"): ("samples", lambda rows: rows[rows.index % 400 < 280]),
    ("warning", "sampling_rate"): ("samples", lambda rows: rows[::2]),
    ("warning", "no_samples"): ("samples", lambda rows: rows[:0]),
    ("warning", "clocks"): ("samples", lambda rows: rows.assign(time_ms=rows["time_ms"] + 1e6)),
    ("warning", "off_code"): (
        "fixations",
        lambda rows: rows.assign(line=rows["line"].where(rows.index % 2 == 0)),
    ),
    ("error", "durations"): ("fixations", lambda rows: rows.assign(duration_ms=20)),
    ("warning", "overlap"): ("fixations", lambda rows: rows.assign(duration_ms=rows["duration_ms"] + 200)),
    ("warning", "few_fixations"): ("fixations", lambda rows: rows[:5]),
    ("warning", "missing_labels"): ("trials", lambda rows: rows[:0]),
}


@pytest.mark.parametrize("fault", FAULTS, ids="-".join)
def test_a_fault_is_found_in_its_trial_alone(tables, fault):
    name, spoil = FAULTS[fault]
    chosen = (tables[name]["participant"] == "P03") & (tables[name]["task"] == "T02")
    tables["samples"]["x"] = 500
    tables[name] = pd.concat([tables[name][~chosen], spoil(tables[name][chosen])])
    assert problems(tables) == {(*fault, "P03", "T02")}


def test_orphaned_and_unbalanced_labels(tables):
    tables["trials"] = pd.concat([tables["trials"], tables["trials"][:1].assign(participant="P99")])
    tables["trials"]["rare"] = np.arange(19) == 3
    tables["highlights"] = tables["highlights"].query("participant != 'P01'")
    orphan = ("warning", "orphaned_labels", "P99", "T01")
    assert problems(tables) == {
        orphan,
        ("warning", "class_balance", "", ""),
        ("warning", "missing_labels", "P01", ""),
    }
    assert problems(tables, target="understood") == {orphan}


def test_a_remedy_can_be_pasted_into_study_toml(lab):
    stimuli = Stimuli(editor=Editor(100, 100, 11, 30))
    folder = Path("study")
    gazeload.import_study(lab, folder, reading=Reading(columns={"task": "snippet"}), stimuli=stimuli)
    samples = pd.read_parquet(folder / "samples.parquet")
    samples.loc[(samples["participant"] == "P01") & (samples["time_ms"] < 4000), "pupil"] = np.nan
    samples.loc[samples["participant"] == "P03", "x"] = np.nan
    samples.to_parquet(folder / "samples.parquet")
    findings = gazeload.check(folder, target="demanding").findings.query("severity != 'note'")
    expected = {("P01", "lost_baseline"), ("P02", "offset"), ("P03", "data_loss")}
    assert set(zip(findings["participant"], findings["code"], strict=True)) == expected
    with (folder / "study.toml").open("a") as config:
        config.write("\n".join(["", *findings["toml"]]))
    assert {code for _, code, *_ in problems(folder, target="demanding")} == {"lost_baseline"}
    assert gazeload.read_study(folder).config.exclude[0].reason == "100% data loss"


def test_the_command_changes_nothing_and_is_strict_on_request(run, simulated):
    shutil.copytree(simulated, "study")
    Path("study/code/T01.py").unlink()
    files = sorted(Path("study").rglob("*"))
    status, output, _ = run("check", "study")
    assert status == 0
    assert "T01.py" in output
    assert Path("study-check/check.html").is_file()
    strict_status, _, _ = run("check", "study", "--strict")
    assert strict_status == 1
    assert sorted(Path("study").rglob("*")) == files


def test_a_study_of_ready_made_features_has_its_balance_and_its_counts(icpc):
    balance = gazeload.check(icpc, target="revised", out="check").balance
    assert balance.groupby("value")["rows"].sum().to_dict() == {"0": 632, "1": 190}
    assert "15 participants and 135 trials." in Path("check/check.html").read_text(encoding="utf-8")


def test_a_target_is_counted_in_all_trials_though_only_one_has_its_code(formats):
    exports = [formats / "eyelink/reading1000.asc", formats / "eyelink/reading1000_IA_1.ias"]
    gazeload.import_study(exports, "study")
    result = gazeload.check("study", target="condition")
    assert result.balance["rows"].tolist() == [8, 8]
    assert "only 1 of its 16 trials" in result.findings.set_index("code").loc["class_balance", "message"]
