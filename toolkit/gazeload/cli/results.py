"""Results as tables for the terminal."""

from typing import TYPE_CHECKING

from gazeload.cli.console import print_table, say
from gazeload.pages.wording import (
    BALANCED_NOTE,
    number,
    score_rows,
    scores_title,
    with_interval,
)
from gazeload_base.metric_titles import metric_title

if TYPE_CHECKING:
    import pandas as pd

    from gazeload import GroupComparison, TuneResult

_SHOWN_WORDS = 15
_SHOWN_LINES = 5


def print_result(result: "TuneResult") -> None:
    from gazeload_pipelines.validation.baselines.baseline_registry import tested_baselines

    metrics, study = result.metrics, result.metrics["study"]
    baselines = {one["title"]: one for one in tested_baselines(metrics["baselines"]).values()}
    balanced = [
        [metric_title(name), *(number(one[name]) for one in (metrics, *baselines.values()))]
        for name in metrics
        if name.startswith("balanced_")
    ]
    print_table(
        scores_title(study, len(result.folds)),
        ["on all rows", "model [95% interval]", *baselines],
        score_rows(metrics, baselines.values()),
        f"Code encoder: {' or '.join(study['encoders'])}." if study["encoders"] else "",
    )
    if balanced and study["level"] != "trial":
        print_table(
            "The ICPC paper's protocol", ["undersampled", "model", *baselines], balanced, BALANCED_NOTE
        )
    if study["level"] == "trial" and "mean_fold_auc" in metrics:
        print_table(
            "The FSE paper's protocol",
            ["per fold", "model", *baselines],
            [["mean AUC", *(number(one["mean_fold_auc"]) for one in (metrics, *baselines.values()))]],
        )
    if len(result.unseen):
        places = result.unseen.drop(columns=["text", "highlights"]).astype(str).agg(":".join, axis=1)
        shown = ", ".join(places[:_SHOWN_LINES]) + " ..." * (len(places) > _SHOWN_LINES)
        say(f"\nLines that nobody looked at, listed in unseen.csv: {len(places):,} ({shown}).")
    print_table(
        f"The model's lead in {metric_title(metrics['primary_metric'])}",
        ["over", "difference [95% interval]"],
        [[name, with_interval(**one["difference"])] for name, one in baselines.items()],
    )
    print_table(
        "Feature-group importance"
        + ("" if metrics["shapley_is_exact"] else " (sampled, as there are many groups)"),
        ["group", "Shapley share [95% interval]", "impurity share"],
        [
            [row.group, with_interval(row.share, row.share_low, row.share_high), number(row.impurity_share)]
            for row in result.importance.itertuples()
        ],
    )
    say(f"\nIs it real? {metrics['verdict']}", "bold")
    if test := metrics.get("permutation"):
        say(f"Permutation test: p = {test['p_value']:.3f}, from {len(test['null_scores'])} shuffled studies.")


def print_comparison(comparison: "GroupComparison") -> None:
    figures = ["share", "alone", "loss_when_dropped", "gain_beyond_dwell"]
    for run, groups in comparison.groups.groupby("run", sort=False):
        print_table(
            f"{groups['study'].iloc[0]} (run {run[:8]})",
            ["group", "Shapley share", "alone", "loss when dropped", "gain beyond dwell"],
            [
                [
                    row["group"],
                    *(with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"]) for name in figures),
                ]
                for row in groups.to_dict("records")
            ],
            f"The last three columns are in {metric_title(groups['metric'].iloc[0])}. "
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
