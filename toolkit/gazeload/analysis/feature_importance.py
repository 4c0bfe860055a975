"""Which features and measures move the held-out scores, and which way."""

import numpy as np
import pandas as pd

from gazeload.tables.feature_titles import measure_titles, statistic_titles
from gazeload.tables.inputs import Inputs
from gazeload_base.arrays import Bools, Floats, Ints, ratio
from gazeload_pipelines.explain.feature_shap import ShapValues

_FEW_LEADERS = 10
# A measure's statistics disagree where this share of their SHAP values goes against the leading one.
_OPPOSED_SHARE = 0.25


def importance_tables(shap: ShapValues, inputs: Inputs, folds: pd.Series) -> dict[str, pd.DataFrame]:
    """Make the tables `feature_importance` and `measure_importance`, with the largest effect first.

    `folds` numbers each scored row's fold. A nominal target has rows for each class.
    """
    feature_values = shap.numbers()
    names = shap.features.columns
    titles = pd.DataFrame(
        {
            "feature": names,
            "group": names.map(inputs.all_groups()),
            "measure": names.map(measure_titles(inputs)),
            "statistic": names.map(statistic_titles(inputs)),
        }
    )

    feature_tables = []
    measure_tables = []
    for output, class_name in enumerate(shap.classes or [None]):
        shap_values = pd.DataFrame(shap.values[..., output], index=shap.features.index, columns=names)
        features = titles.join(_summarise(shap_values, feature_values, folds))
        measures = _pool_by_measure(features, shap_values, feature_values, folds)
        if class_name is not None:
            features["class"] = class_name
            measures["class"] = class_name
        feature_tables.append(features)
        measure_tables.append(measures)

    return {
        "feature_importance": _largest_first(feature_tables),
        "measure_importance": _largest_first(measure_tables),
    }


def _largest_first(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).sort_values("mean_abs_shap", ascending=False, kind="stable", ignore_index=True)


def _pool_by_measure(
    features: pd.DataFrame, shap_values: pd.DataFrame, feature_values: pd.DataFrame, folds: pd.Series
) -> pd.DataFrame:
    """Make a row for each measure. Its direction is that of its leading feature."""
    by_measure = features.groupby(["measure", "group"], sort=False)
    measure_numbers = by_measure.ngroup().to_numpy()
    leaders = features.loc[by_measure["mean_abs_shap"].idxmax()].reset_index(drop=True)

    # The signed values are summed first, as statistics of one measure often offset each other.
    pooled_values = shap_values.T.groupby(measure_numbers).sum().T
    summary = _summarise(pooled_values, feature_values[leaders["feature"]], folds)
    measures = leaders[["measure", "group"]].join(summary)
    return measures.assign(
        direction=leaders["direction"],
        features=by_measure.size().to_numpy(),
        leading_feature=leaders["feature"],
        statistic=leaders["statistic"],
        agrees=_statistics_agree(features, leaders, measure_numbers),
    )


def _statistics_agree(features: pd.DataFrame, leaders: pd.DataFrame, measure_numbers: Ints) -> Bools:
    """Tell for each measure whether its features mostly go the way of the leading one."""
    effects = features["mean_abs_shap"].to_numpy()
    leading_directions = leaders["direction"].to_numpy()[measure_numbers]
    opposes = features["direction"].to_numpy() * leading_directions < 0
    opposed_effects = np.bincount(measure_numbers, weights=effects * opposes)
    total_effects = np.bincount(measure_numbers, weights=effects)
    return opposed_effects <= _OPPOSED_SHARE * total_effects


def _summarise(shap_values: pd.DataFrame, feature_values: pd.DataFrame, folds: pd.Series) -> pd.DataFrame:
    """Make a row for each column of SHAP values. Both tables have the shape (rows, columns)."""
    fold_means = shap_values.abs().groupby(folds).mean()
    places = fold_means.where(fold_means > 0).rank(axis=1, ascending=False, method="first")
    return pd.DataFrame(
        {
            "mean_abs_shap": shap_values.abs().mean().to_numpy(),
            "direction": _rank_correlations(shap_values, feature_values),
            "leads_in_folds": (places == 1).mean().to_numpy(),
            "top_ten_in_folds": (places <= _FEW_LEADERS).mean().to_numpy(),
        }
    )


def _rank_correlations(shap_values: pd.DataFrame, feature_values: pd.DataFrame) -> Floats:
    """Compute Spearman's correlation for each column, among the rows in which the feature has a value."""
    known_shap_values = shap_values.where(feature_values.notna().to_numpy())
    mean_rank = (feature_values.count().to_numpy() + 1) / 2
    feature_ranks = np.nan_to_num(feature_values.rank().to_numpy() - mean_rank)
    shap_ranks = np.nan_to_num(known_shap_values.rank().to_numpy() - mean_rank)

    covariation = (feature_ranks * shap_ranks).sum(axis=0)
    feature_variation = np.square(feature_ranks).sum(axis=0)
    shap_variation = np.square(shap_ranks).sum(axis=0)
    return ratio(covariation, np.sqrt(feature_variation * shap_variation))
