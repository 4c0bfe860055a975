"""Results as tables for the terminal."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

from gazeload.cli.console import print_cells, print_table, say
from gazeload.pages.wording import number, with_interval
from gazeload.reporting.cells import (
    BALANCED_NOTE,
    GAIN_NOTE,
    LADDER_NOTE,
    LEAD_COLUMNS,
    TEST_NOTE,
    comparison_note,
    feature_cells,
    group_cells,
    ladder_rows,
    lead_rows,
    measure_cells,
    protocol_metrics,
    score_rows,
    scores_title,
    telling_groups,
    telling_measures,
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
        "How well each step predicts",
        ["knowing", f"{metric_title(metrics['verdict_metric'])} [95% interval]"],
        ladder_rows(metrics),
        LADDER_NOTE,
    )
    print_table("The model beside each baseline", LEAD_COLUMNS, lead_rows(baselines))
    sampled = "" if metrics["shapley_is_exact"] else " (sampled, as there are many groups)"
    print_cells(f"The groups that the model uses{sampled}", group_cells(result.importance), GAIN_NOTE)
    if result.measure_importance is not None:
        cells = measure_cells(result.measure_importance).head(_SHOWN_MEASURES)
        print_cells("The measures that move the scores most", cells)
    if result.feature_trials is not None:
        chosen = result.feature_trials.query("chosen and fold.isna()")["settings"].map(json.loads)
        listed = ", ".join(f"{name}={value}" for one in chosen for name, value in one.items())
        say(f"\nThe final model's feature settings: {listed or 'the given ones, as no others clearly led'}.")
    print_test(metrics["evidence"]["groups"], metrics["evidence"]["directions"])
    for one in metrics["answers"].values():
        say(f"\n{one['question']} {one['answer'].capitalize()}.", "bold")
        say(one["sentence"])
    if test := metrics.get("permutation"):
        say(f"Permutation test: p = {test['p_value']:.3f}, from {len(test['null_scores'])} shuffled studies.")


def print_test(
    groups: Mapping[str, float],
    directions: Mapping[str, Mapping[str, str]],
    measures: "pd.DataFrame | None" = None,
) -> None:
    if groups:
        print_cells("The groups that tell, by the test", telling_groups(groups, directions), TEST_NOTE)
    if measures is not None and len(measures):
        print_cells("The measures that come nearest", telling_measures(measures).head(_SHOWN_MEASURES))


def print_comparison(comparison: "GroupComparison") -> None:
    for run, groups in comparison.groups.groupby("run", sort=False):
        print_cells(
            f"{groups['study'].iloc[0]} (run {run[:8]})",
            group_cells(groups),
            f"{GAIN_NOTE} {comparison_note(groups['metric'].iloc[0])}",
        )
        top = comparison.top_features[comparison.top_features["run"] == run].drop_duplicates("group")
        if len(top):
            print_cells(f"Each group's leading feature (run {run[:8]})", feature_cells(top))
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
