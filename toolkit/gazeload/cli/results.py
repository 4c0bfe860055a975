"""Results as tables for the terminal."""

from typing import TYPE_CHECKING, Any

from gazeload.cli.console import number, print_table, say, with_interval

if TYPE_CHECKING:
    from gazeload import GroupComparison, Reproduction, TuneResult

_METRIC_TITLES = {"f1": "F1", "auc": "AUC", "r2": "R2", "mae": "MAE", "rmse": "RMSE", "brier": "Brier score"}
_BALANCED_NOTE = (
    "Balanced figures are the ICPC paper's: scored on undersampled test sets, they flatter precision."
)


def print_result(result: "TuneResult") -> None:
    metrics, study = result.metrics, result.metrics["study"]
    baselines = {
        name.replace("_", " "): one
        for name, one in metrics["baselines"].items()
        if one["inputs"] or name == "chance"
    }
    rows = [
        [
            _title(name),
            with_interval(metrics[name], *interval),
            *(number(one[name]) for one in baselines.values()),
        ]
        for name, interval in metrics["intervals"].items()
    ]
    balanced = [name for name in metrics if name.startswith("balanced_")]
    rows += [
        [_title(name), *(number(one[name]) for one in (metrics, *baselines.values()))] for name in balanced
    ]
    print_table(
        f"Held-out scores{' on simulated data' * study['simulated']}: {study['target']}, "
        f"new {study['scheme']}, {study['rows']:,} {study['level']} rows in {len(result.folds)} folds",
        ["on all rows", "model [95% interval]", *baselines],
        rows[: len(rows) - len(balanced)],
    )
    if balanced:
        print_table(
            "The paper's protocol",
            ["undersampled", "model", *baselines],
            rows[-len(balanced) :],
            _BALANCED_NOTE,
        )
    print_table(
        f"The model's lead in {_title(metrics['primary_metric'])}",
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
            f"The last three columns are in {_title(groups['metric'].iloc[0])}. Brackets are 95% intervals.",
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


def print_reproduction(reproduction: "Reproduction") -> None:
    def setting(row: dict[str, Any]) -> list[str]:
        return [row["labels"], row["scheme"]]

    def beside(ours: float, published: float, digits: int = 3) -> str:
        return f"{number(ours, digits)} ({number(published, digits)})"

    for level, table in reproduction.scores.groupby("level", sort=False):
        available = table[table["available"]].to_dict("records")
        if missing := table.loc[~table["available"], "labels"].unique().tolist():
            say(f"\n{level.capitalize()} rows ({', '.join(missing)}): unavailable; the package lacks them.")
        if not available:
            continue
        balanced, plain = (
            ["f1", "recall", "accuracy", "precision"],
            ["f1", "precision", "auc", "average_precision"],
        )
        print_table(
            f"Table 3, {level}s: our balanced figures (and the published ones)",
            ["labels", "new", *(f"balanced {_title(name)}" for name in balanced)],
            [
                setting(row) + [beside(row[f"balanced_{n}"], row[f"published_{n}"], 4) for n in balanced]
                for row in available
            ],
            _BALANCED_NOTE,
        )
        print_table(
            f"The same predictions on all {level} rows",
            ["labels", "new", *map(_title, plain)],
            [setting(row) + [number(row[name]) for name in plain] for row in available],
        )
        shares = reproduction.importance.query("level == @level and available")
        print_table(
            f"Table 4, {level}s: our impurity importance (and the published one)",
            ["labels", "new", *shares["group"].unique()],
            [
                [*names, *map(beside, groups["impurity_share"], groups["published"])]
                for names, groups in shares.groupby(["labels", "scheme"], sort=False)
            ],
        )


def _title(metric: str) -> str:
    return " ".join(_METRIC_TITLES.get(word, word) for word in metric.split("_"))
