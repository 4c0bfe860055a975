"""Results as tables for the terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from gazeload.cli.console import print_cells, print_table, say
from gazeload_base.wording import metric_title, with_interval

if TYPE_CHECKING:
    import pandas as pd

    from gazeload import GroupComparison, TuneResult

_SHOWN_WORDS, _SHOWN_MEASURES = 15, 5


def print_result(result: "TuneResult") -> None:
    """One short table, and the sentences that the report opens with."""
    from gazeload.analysis.result_tables import (
        PAPER_GROUPS_NOTE,
        PAPER_GROUPS_TITLE,
        paper_group_table,
        scores_title,
    )
    from gazeload.analysis.three_answers import claims, for_whom, what_was_predicted
    from gazeload_pipelines.validation.baselines.baseline_registry import tested_baselines

    metrics, study = result.metrics, result.metrics["study"]
    names = list(dict.fromkeys([metrics["verdict_metric"], metrics["primary_metric"]]))
    print_table(
        scores_title(study, len(result.folds)),
        ["", *(f"{metric_title(name)} [95% interval]" for name in names)],
        [
            [one["title"], *(with_interval(one[name], *one["intervals"][name]) for name in names)]
            for one in (metrics | {"title": "model"}, *tested_baselines(metrics["baselines"]).values())
        ],
        f"Code encoder: {' or '.join(study['encoders'])}." if study["encoders"] else "",
    )
    if paper_groups := paper_group_table(metrics):
        print_cells(PAPER_GROUPS_TITLE, paper_groups.cells, PAPER_GROUPS_NOTE)
    if chosen := metrics.get("search_metric"):
        say(f"Held-out {chosen['name']}, which the search aimed at: {chosen['value']:.3f}.")
    if test := metrics.get("permutation"):
        say(f"Permutation test: p = {test['p_value']:.3f}, from {len(test['null_scores'])} shuffled studies.")
    say(f"\n{what_was_predicted(study)} {for_whom(study)}")
    for one in metrics["answers"].values():
        say(f"\n{one['question']} {one['answer'].capitalize()}.", "bold")
        say(one["sentence"])
    if allowed := claims(metrics):
        say("\n" + "\n".join(f"{opening} {text}" for opening, text in allowed.items()))


def print_test(
    groups: Mapping[str, float],
    directions: Mapping[str, Mapping[str, str]],
    measures: "pd.DataFrame | None" = None,
) -> None:
    from gazeload.analysis.evidence_wording import TEST_NOTE, telling_groups, telling_measures

    if groups:
        print_cells("The groups that tell, by the test", telling_groups(groups, directions), TEST_NOTE)
    if measures is not None and len(measures):
        print_cells("The measures that come nearest", telling_measures(measures).head(_SHOWN_MEASURES))


def print_comparison(comparison: "GroupComparison") -> None:
    from gazeload.analysis.result_tables import USE_NOTE, comparison_note, group_cells

    for run, groups in comparison.groups.groupby("run", sort=False):
        about = groups.iloc[0]
        cells = group_cells(groups, about["gain_metric"], about["metric"])
        print_cells(f"{about['study']} (run {run[:8]})", cells, comparison_note(set(groups["group"])))
    say(f"\n{USE_NOTE}\n\n{comparison.answer}")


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
