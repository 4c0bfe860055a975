"""Which features and measures move the held-out scores, and which way."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from gazeload.modelling.inputs import Inputs
from gazeload_base.arrays import ratio
from gazeload_features.core.registry import MEASURES
from gazeload_features.core.statistics import STATISTICS
from gazeload_pipelines.data.dataset import HISTORY_COLUMNS
from gazeload_pipelines.explain.feature_shap import ShapValues

_FEW_LEADERS = 10


def measure_titles(inputs: Inputs) -> dict[str, str]:
    """For each feature, its measure in plain words. A measure's statistics and relative forms share that."""
    titles = {name: f"earlier labels of the same {unit}" for unit, name in HISTORY_COLUMNS.items()}
    for column in inputs.groups:
        stem, _, statistic = column.rpartition("__")
        key = stem if "__" in stem and statistic in (*STATISTICS, "value") else column
        title = MEASURES[key].title if key in MEASURES else ""
        titles |= dict.fromkeys(
            inputs.with_derived([column]), title or " ".join(key.replace("_", " ").split())
        )
    return titles


def importance_tables(shap: ShapValues, inputs: Inputs, folds: pd.Series) -> dict[str, pd.DataFrame]:
    """The tables `feature_importance` and `measure_importance`. `folds` numbers each scored row's fold."""
    features, measures = zip(
        *_of_outputs(shap, inputs.all_groups(), measure_titles(inputs), folds), strict=True
    )
    return {
        f"{name}_importance": pd.concat(parts).sort_values(
            "mean_abs_shap", ascending=False, kind="stable", ignore_index=True
        )
        for name, parts in (("feature", features), ("measure", measures))
    }


def _of_outputs(
    shap: ShapValues, groups: Mapping[str, str], titles: Mapping[str, str], folds: pd.Series
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    numbers, names = shap.numbers(), shap.features.columns
    for at, output in enumerate(shap.classes or [None]):
        values = pd.DataFrame(shap.values[..., at], shap.features.index, names)
        features = pd.DataFrame({"feature": names, "group": names.map(groups), "measure": names.map(titles)})
        features = features.join(_figures(values, numbers, folds))
        by_measure = features.groupby(["measure", "group"], sort=False)
        leaders = features.loc[by_measure["mean_abs_shap"].idxmax()].reset_index(drop=True)
        # The signed values are summed first, as statistics of one measure often offset each other.
        pooled = values.T.groupby(by_measure.ngroup().to_numpy()).sum().T
        measures = leaders[["measure", "group"]].join(_figures(pooled, numbers[leaders["feature"]], folds))
        measures = measures.assign(features=by_measure.size().to_numpy(), leading_feature=leaders["feature"])
        named = {} if output is None else {"class": output}
        yield features.assign(**named), measures.assign(**named)


def _figures(values: pd.DataFrame, numbers: pd.DataFrame, folds: pd.Series) -> pd.DataFrame:
    by_fold = values.abs().groupby(folds).mean()
    places = by_fold.where(by_fold > 0).rank(axis=1, ascending=False, method="first")
    # Ranks are taken among the rows in which the feature has a value.
    ranks = [one.rank().to_numpy() for one in (numbers, values.where(numbers.notna().to_numpy()))]
    first, second = (np.nan_to_num(one - (numbers.count().to_numpy() + 1) / 2) for one in ranks)
    spread = np.sqrt(np.square(first).sum(axis=0) * np.square(second).sum(axis=0))
    return pd.DataFrame(
        {
            "mean_abs_shap": values.abs().mean().to_numpy(),
            "direction": ratio((first * second).sum(axis=0), spread),
            "leads_in_folds": (places == 1).mean().to_numpy(),
            "top_ten_in_folds": (places <= _FEW_LEADERS).mean().to_numpy(),
        }
    )
