"""Results as tables for the terminal."""

import json
from typing import TYPE_CHECKING

from gazeload.cli.console import print_cells, print_table, say
from gazeload.pages.wording import (
    BALANCED_NOTE,
    CONTEXT_NOTE,
    GAIN_NOTE,
    LEAD_COLUMNS,
    group_cells,
    ladder_rows,
    lead_rows,
    measure_cells,
    number,
    protocol_metrics,
    score_rows,
    scores_title,
    verdict_metric,
    with_interval,
)
from gazeload_base.metric_titles import metric_title

if TYPE_CHECKING:
    import pandas as pd

    from gazeload import GroupComparison, TuneResult

_SHOWN_WORDS = 15
_SHOWN_LINES = _SHOWN_MEASURES = 5


def print_result(result: "TuneResult") -> None:
    from gazeload_pipelines.validation.baselines.baseline_registry import tested_baselines

    metrics, study = result.metrics, result.metrics["study"]
    baselines = tested_baselines(metrics["baselines"])
    titles = [one["title"] for one in baselines.values()]
    print_table(
        scores_title(study, len(result.folds)),
        ["on all rows", "model [95% interval]", *titles],
        score_rows(metrics, baselines.values()),
        f"Code encoder: {' or '.join(study['encoders'])}." if study["encoders"] else "",
    )
    protocol = [
        [metric_title(name), *(number(one[name]) for one in (metrics, *baselines.values()))]
        for name in protocol_metrics(metrics)
    ]
    if protocol and study["level"] == "trial":
        print_table(
            "The FSE paper's protocol", ["per fold", "model", *titles], [["mean AUC", *protocol[0][1:]]]
        )
    elif protocol:
        print_table("The ICPC paper's protocol", ["undersampled", "model", *titles], protocol, BALANCED_NOTE)
    if len(result.unseen):
        places = result.unseen.drop(columns=["text", "highlights"]).astype(str).agg(":".join, axis=1)
        shown = ", ".join(places[:_SHOWN_LINES]) + " ..." * (len(places) > _SHOWN_LINES)
        say(f"\nLines that nobody looked at, listed in unseen.csv: {len(places):,} ({shown}).")
    print_table(
        "Does gaze add to all else that is known?",
        ["knowing", f"{metric_title(verdict_metric(metrics))} [95% interval]"],
        ladder_rows(metrics),
        CONTEXT_NOTE,
    )
    print_table("The tests behind the verdict", LEAD_COLUMNS, lead_rows(metrics, baselines))
    sampled = "" if metrics["shapley_is_exact"] else " (sampled, as there are many groups)"
    print_cells(f"Feature-group importance{sampled}", group_cells(result.importance), GAIN_NOTE)
    if result.measure_importance is not None:
        cells = measure_cells(result.measure_importance, result.importance).head(_SHOWN_MEASURES)
        print_cells("The measures that move the scores most", cells.loc[:, :"direction"])
    if result.feature_trials is not None:
        chosen = result.feature_trials.query("chosen and fold.isna()")["settings"].map(json.loads)
        listed = ", ".join(f"{name}={value}" for one in chosen for name, value in one.items())
        say(f"\nThe final model's feature settings: {listed or 'the given ones, as no others clearly led'}.")
    say(f"\nIs it real? {metrics['verdict']}", "bold")
    if test := metrics.get("permutation"):
        say(f"Permutation test: p = {test['p_value']:.3f}, from {len(test['null_scores'])} shuffled studies.")


def print_comparison(comparison: "GroupComparison") -> None:
    for run, groups in comparison.groups.groupby("run", sort=False):
        print_cells(
            f"{groups['study'].iloc[0]} (run {run[:8]})",
            group_cells(groups),
            f"{GAIN_NOTE} The columns after the share are in {metric_title(groups['metric'].iloc[0])}. "
            "Brackets are 95% intervals.",
        )
        top = comparison.top_features[comparison.top_features["run"] == run].groupby("group", sort=False)
        rows = [[group, ", ".join(features["feature"][:3])] for group, features in top]
        print_table(f"Top features (run {run[:8]})", ["group", "features"], rows)
    for (run, against), rows in comparison.differences.groupby(["run", "against"], sort=False):
        paired = rows["paired"].all()
        print_table(
            f"Shapley share in run {run[:8]} less that in run {against[:8]}",
            ["group", "paired difference [95% interval]" if paired else "difference"],
            [
                [row.group, with_interval(row.share_difference, row.low, row.high)]
                for row in rows.itertuples()
            ],
            ""
            if paired
            else "These runs have different folds, so they are not paired and there is no interval.",
        )


def print_words(words: "pd.DataFrame") -> None:
    strongest = words.loc[words["attribution"].abs().nlargest(_SHOWN_WORDS).index]
    places = [name for name in ("file", "line", "column", "word", "fixations") if name in words]
    print_table(
        "The words that move the score most",
        [*places, "attribution"],
        [
            [*(str(row[name]) for name in places), f"{row['attribution']:+z.4f}"]
            for row in strongest.to_dict("records")
        ],
        "Attribution is the trial's score less its score without the fixations on that word.",
    )
