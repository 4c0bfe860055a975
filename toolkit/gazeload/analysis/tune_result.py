"""What `tune` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from gazeload.analysis.evidence_wording import telling_groups
from gazeload.analysis.result_tables import (
    PAPER_GROUPS_TITLE,
    group_cells,
    ladder_rows,
    paper_group_table,
    score_table,
    scores_title,
)
from gazeload.io.display import notebook_html
from gazeload.model.model import Model
from gazeload.study.code import unseen_lines
from gazeload_base.wording import metric_title
from gazeload_pipelines.explain.feature_shap import ShapValues

if TYPE_CHECKING:
    import shap

_SHOWN_MEASURES = 8


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TuneResult:
    """The outcome of `tune`. Every score in it comes from held-out rows.

    Attributes:
        run_id: The id of the MLflow run that holds the study.
        metrics: The three `answers`, the same in words as the `verdict`, the test's `evidence`, the scores
            with their `intervals`, the `baselines`, the `ladder`, the `warnings`, the trials that were
            `left_out`, and under `study` what was run. For the model "paper", `paper_groups` has each share
            of the decrease in impurity by the ICPC paper's own groups.
        predictions: The key, `fold`, `label`, `score` and `predicted` label of every held-out row. A nominal
            target also has `score__<class>` for each class.
        importance: How much the model uses each feature group: its gain in held-out log loss (for a number,
            squared error) and its share in the scores, with intervals. Which groups tell is in
            the `evidence`.
        feature_importance: Each feature's mean absolute SHAP value, its `direction`, and how often it leads.
            Like the next two, it is None for a model that reads series.
        measure_importance: The same for each measure, with its statistics and relative forms pooled.
        shap: A `shap.Explanation` of the scores, in the order of `predictions`. A nominal target has an
            output for each class.
        shap_rows: The rows of `predictions` that `shap` explains: all of them, or in a large study a sample.
        families: The held-out scores of the `average`, which is the model, and then of each `family` alone,
            the best first. Each metric has its interval in `_low` and `_high`. `weight` is a family's mean
            share of the average, and `difference` its lead over it. Picking a family by these scores
            flatters that family.
        folds: What each fold held out, how it scored, and which models it chose.
        trials: Every trial of every search. Those without a fold belong to the final model.
        studies: The Optuna study of each search, with the `study_name` and the `storage` that open it. The
            latter is a database's URL, or the path of a journal file.
        feature_trials: Every trial of the feature settings, if they were tuned.
        setting_importance: How much each of the models' settings mattered, if enough trials varied them.
        model: The `Model` that the search gives on all rows.
        reference: The name that loads the registered version: `NAME`, or `NAME@VERSION` where another version
            is the champion. It is None if nothing was registered.
        unseen: The lines of code that nobody looked at, and that therefore have no score.
        store: The folder or the URI of the store that holds the run.
    """

    run_id: str
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    importance: pd.DataFrame
    folds: pd.DataFrame
    trials: pd.DataFrame
    studies: pd.DataFrame = field(default_factory=pd.DataFrame)
    families: pd.DataFrame | None = None
    model: Model
    reference: str | None
    unseen: pd.DataFrame = field(default_factory=lambda: unseen_lines(None))
    store: str | None = None
    feature_importance: pd.DataFrame | None = None
    measure_importance: pd.DataFrame | None = None
    feature_trials: pd.DataFrame | None = None
    setting_importance: pd.DataFrame | None = None
    _shap: ShapValues | None = None

    @cached_property
    def shap(self) -> "shap.Explanation | None":
        if self._shap is None:
            return None
        return self._shap.explanation()

    @property
    def shap_rows(self) -> pd.DataFrame:
        positions = [] if self._shap is None else self._shap.features.index
        return self.predictions.iloc[positions]

    def __repr__(self) -> str:
        return f"TuneResult(run_id={self.run_id!r}, verdict={self.metrics['verdict']!r})"

    def _repr_html_(self) -> str:
        """Show the verdict and the main tables in a notebook."""
        metrics = self.metrics
        tables = {"Scores beside the baselines": score_table(metrics)}

        if self.families is not None and len(self.families) > 2:
            metric = metrics["verdict_metric"]
            columns = ["family", "weight", metric, f"{metric}_low", f"{metric}_high"]
            tables["Each family alone"] = self.families[columns]

        evidence = metrics["evidence"]
        if evidence:
            columns = ["knowing", metric_title(metrics["verdict_metric"])]
            tables["How well each step predicts"] = pd.DataFrame(ladder_rows(metrics), columns=columns)
            telling = telling_groups(evidence["groups"], evidence["directions"])
            tables["The groups that tell, by the test"] = telling

        loss = self.model.trained.kind.loss_title
        used = group_cells(self.importance, loss, metrics["primary_metric"])
        tables["The groups that the model uses"] = used
        paper_groups = paper_group_table(metrics)
        if paper_groups is not None:
            tables[PAPER_GROUPS_TITLE] = paper_groups.cells
        if self.measure_importance is not None:
            tables["The measures that move the scores most"] = self.measure_importance.head(_SHOWN_MEASURES)

        title = scores_title(metrics["study"], len(self.folds))
        return notebook_html(title, metrics["verdict"], tables)
