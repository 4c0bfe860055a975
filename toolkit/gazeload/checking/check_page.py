"""The page of a check: one HTML file that needs nothing else."""

from typing import Any

import pandas as pd

from gazeload.checking.drawing import Drawing, corrections
from gazeload.checking.treatment import study_facts, treatment_of
from gazeload.io.display import Table
from gazeload.pages.rendering import render
from gazeload.study.config import CONFIG_FILE, toml_entry
from gazeload.study.folder import Study
from gazeload.study.trial_measures import harm_by_trial
from gazeload_base.findings import SEVERITIES
from gazeload_base.wording import NO_VALUE, in_natural_order, natural
from gazeload_features.core.levels import TRIAL_KEYS

_FIGURES = {
    "trials": ("trials", ","),
    "fixations": ("fixations", ","),
    "rate_hz": ("rate, Hz", ".0f"),
    "gaze_loss": ("gaze lost", ".0%"),
    "pupil_loss": ("pupil lost", ".0%"),
    "off_code": ("off the code", ".0%"),
    "implausible": ("odd durations", ".0%"),
    "errors": ("errors", ","),
    "warnings": ("warnings", ","),
}
_REMEDIES = {
    "offset": "To move it by the offset that was found",
    "uncorrected": "To keep it as it was recorded",
    "exclude": "To exclude it from all results",
}


def by_participant(trials: pd.DataFrame, findings: pd.DataFrame) -> pd.DataFrame:
    """Sum up the trials' figures and findings for each participant. Shares are means over the trials."""
    figures = {"task": "size", "fixations": "sum", "rate_hz": "median"}
    shares = dict.fromkeys(["gaze_loss", "pupil_loss", "off_code", "implausible"], "mean")
    table = trials.groupby("participant").agg(figures | shares).rename(columns={"task": "trials"})
    counts = {
        f"{severity}s": findings.loc[findings["severity"] == severity, "participant"].value_counts()
        for severity in ("error", "warning")
    }
    return table.assign(
        **{name: one.reindex(table.index, fill_value=0) for name, one in counts.items()}
    ).reset_index()


def quality_cells(participants: pd.DataFrame) -> pd.DataFrame:
    """The table of `by_participant`, as people read it."""
    cells = participants[["participant"]].copy()
    for name, (title, style) in _FIGURES.items():
        cells[title] = [NO_VALUE if pd.isna(value) else format(value, style) for value in participants[name]]
    return cells


def check_page(
    study: Study,
    tables: dict[str, pd.DataFrame],
    labelled: dict[tuple[str, str], pd.DataFrame],
    drawings: dict[tuple[str, str], list[Drawing]],
) -> str:
    findings, trials = tables["findings"], tables["trials"]
    of_trials = {trial: rows.to_dict("records") for trial, rows in findings.groupby(TRIAL_KEYS)}
    moved, harm = corrections(study).to_dict("index"), harm_by_trial(trials)
    cards: list[dict[str, Any]] = [
        {**row, "number": number, "findings": of_trials.get(key, []), "drawings": drawings.get(key, [])}
        | {"moved": moved.get(key), "remedies": _remedies(study, key, of_trials.get(key, []), key in moved)}
        | {"harm": max(harm[key], moved[key]["changed"] if key in moved else 0)}
        for number, row in enumerate(trials.to_dict("records"))
        if (key := (row["participant"], row["task"]))
    ]
    cards.sort(key=lambda card: (natural(card["participant"]), natural(card["task"])))
    cards.sort(key=lambda card: (_worst_severity(card["findings"]), -card["harm"]))
    participants = in_natural_order(tables["participants"], "participant")
    participants = participants.sort_values(["errors", "warnings"], ascending=False, kind="stable")
    # A study of ready-made features has no recordings, so its trials are known by their labels.
    known = pd.concat(
        [one[TRIAL_KEYS] for one in ([trials] if len(trials) else [trials, *labelled.values()])]
    )
    numbers = {(card["participant"], card["task"]): card["number"] for card in cards}
    listed = findings.fillna({"participant": "", "task": ""})
    balance = tables["balance"].groupby(["target", "level", "value"], sort=False)["rows"].sum().reset_index()
    return render(
        "checking/check.html",
        title=study.config.title or study.name,
        treatment=treatment_of(study_facts(study)),
        config_file=CONFIG_FILE,
        ids={key: sorted(set(trials[key]), key=natural) for key in TRIAL_KEYS},
        counts=findings["severity"].value_counts().to_dict(),
        kinds=[
            [
                {**row, "number": numbers.get((row["participant"], row["task"]))}
                for row in rows.to_dict("records")
            ]
            for _, rows in listed.groupby(["severity", "code", "remedy"], sort=False)
        ],
        participant_count=known["participant"].nunique(),
        trial_count=len(known[known["task"] != ""].drop_duplicates()),
        tables={"quality": Table(participants, quality_cells(participants))},
        balance=[
            (*key, rows.to_dict("records")) for key, rows in balance.groupby(["target", "level"], sort=False)
        ],
        cards=cards,
        backdrops={one.backdrop.id: one.backdrop for found in drawings.values() for one in found}.values(),
    )


def _remedies(
    study: Study, trial: tuple[str, str], findings: list[dict[str, Any]], is_moved: bool
) -> dict[str, str]:
    """What can be done with a trial, and the lines of study.toml that do it."""
    ids = dict(zip(TRIAL_KEYS, trial, strict=True))
    # The reason goes into the methods text, so it is a finding's or else the user's own.
    offered = {"exclude": toml_entry("exclude", **ids, reason="")}
    if is_moved and study.drift_correction is not None:
        offered["uncorrected"] = toml_entry("uncorrected", **ids)
    # The worst finding's own lines come last, and so count.
    offered |= {
        kind: one["toml"]
        for one in findings[::-1]
        for kind in _REMEDIES
        if one["toml"].startswith(f"[[{kind}]]")
    }
    texts = dict(_REMEDIES)
    if offered["exclude"].endswith('reason = ""'):
        texts["exclude"] += ", with your own reason between the quotes"
    return {text: offered[kind] for kind, text in texts.items() if kind in offered}


def _worst_severity(findings: list[dict[str, Any]]) -> int:
    return min(SEVERITIES.index(severity) for severity in ["note", *(one["severity"] for one in findings)])
