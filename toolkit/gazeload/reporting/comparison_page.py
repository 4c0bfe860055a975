"""The page that compares feature groups within and across runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gazeload.checking.treatment import treatment_of
from gazeload.pages.exhibits import Table
from gazeload.pages.rendering import render
from gazeload.pages.wording import LEVEL, listed, with_interval
from gazeload.reporting.cells import GAIN_NOTE, comparison_note, feature_cells, group_cells
from gazeload.reporting.claims import telling_text, what_was_predicted
from gazeload.reporting.group_plot import group_panels

PAGE_FILE = "importance.html"
_NAMED_GROUPS = 3


@dataclass(frozen=True)
class ComparedRun:
    """A run's metrics.json, and the facts of its study."""

    metrics: Mapping[str, Any]
    facts: Mapping[str, Any]


def comparison_answers(
    runs: Mapping[str, ComparedRun], groups: pd.DataFrame, differences: pd.DataFrame
) -> Iterator[str]:
    """A few sentences for each run, and one for each two runs."""
    for run, own in groups.groupby("run", sort=False):
        leaders, metrics = own.nlargest(_NAMED_GROUPS, "share"), runs[run].metrics
        shares = listed(f"{group} ({share:.0%})" for group, share in leaders[["group", "share"]].to_numpy())
        use = f"leans most on {shares}" if leaders["share"].sum() > 0 else "uses no feature"
        noise = " It is not shown to beat chance, so that may be noise."
        yield (
            f"In run {run[:8]}, the {'simulated ' * metrics['study']['simulated']}model of "
            f"'{metrics['study']['target']}' {use}.{noise * (not metrics['baselines']['chance']['beaten'])} "
            + (telling_text(metrics["evidence"]) if metrics["evidence"] else "It has no test of what tells.")
        )
    for (run, against), own in differences.groupby(["run", "against"], sort=False):
        ways = {"more": own.loc[own["low"] > 0, "group"], "less": own.loc[own["high"] < 0, "group"]}
        found = [f"{way} on {listed(names)}" for way, names in ways.items() if len(names)]
        if not own["paired"].all():
            yield (
                f"Runs {run[:8]} and {against[:8]} have other rows or folds, so they can't be tested "
                "against each other."
            )
        elif found:
            yield (
                f"Run {run[:8]} leans {' and '.join(found)} than run {against[:8]}, by {1 - LEVEL:.0%} "
                "intervals that do not allow for the number of groups."
            )
        else:
            yield f"Runs {run[:8]} and {against[:8]} are not shown to differ in any group's share."


def comparison_page(
    runs: Mapping[str, ComparedRun],
    groups: pd.DataFrame,
    top_features: pd.DataFrame,
    differences: pd.DataFrame,
) -> str:
    tables, shown = {}, []
    for run, own in groups.groupby("run", sort=False):
        top, metrics = top_features[top_features["run"] == run], runs[run].metrics
        tables[f"groups_{run[:8]}"] = Table(own, group_cells(own))
        if len(top):
            tables[f"features_{run[:8]}"] = Table(top, feature_cells(top))
        facts = {**runs[run].facts, "simulated": metrics["study"]["simulated"]}
        shown.append(
            {"id": run[:8], "name": own["study"].iloc[0], "note": comparison_note(own["metric"].iloc[0])}
            | {
                "target": what_was_predicted(metrics["study"]),
                "treatment": treatment_of(facts, metrics["left_out"]),
            }
        )
    if len(differences):
        cells = differences[["group"]].assign(
            **{name: differences[name].str[:8] for name in ("run", "against")}
        )
        numbers = differences[["share_difference", "low", "high"]].to_numpy(dtype=float)
        cells["difference in share"] = [with_interval(*row) for row in numbers]
        tables["differences"] = Table(differences, cells)
    return render(
        f"reporting/{PAGE_FILE}",
        answers=list(comparison_answers(runs, groups, differences)),
        figures=group_panels(groups),
        tables=tables,
        runs=shown,
        gain_note=GAIN_NOTE,
    )
