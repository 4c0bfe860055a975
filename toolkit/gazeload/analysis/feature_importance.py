"""Which features and measures move the held-out scores, and which way."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gazeload.tables.feature_titles import measure_titles, statistic_titles
from gazeload.tables.inputs import Inputs
from gazeload_base.arrays import Bools, Ints, ratio
from gazeload_pipelines.explain.feature_shap import ShapValues

_FEW_LEADERS = 10
# A measure's statistics disagree where this share of their SHAP values goes against the leading one.
_OPPOSED_SHARE = 0.25


def importance_tables(shap: ShapValues, inputs: Inputs, folds: pd.Series) -> dict[str, pd.DataFrame]:
    """The tables `feature_importance` and `measure_importance`. `folds` numbers each scored row's fold."""
    features, measures = zip(*_of_outputs(shap, inputs, folds), strict=True)
    return {
        f"{name}_importance": pd.concat(parts).sort_values(
            "mean_abs_shap", ascending=False, kind="stable", ignore_index=True
        )
        for name, parts in (("feature", features), ("measure", measures))
    }


def _of_outputs(
    shap: ShapValues, inputs: Inputs, folds: pd.Series
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    numbers, names = shap.numbers(), shap.features.columns
    about = {
        "group": inputs.all_groups(),
        "measure": measure_titles(inputs),
        "statistic": statistic_titles(inputs),
    }
    for at, output in enumerate(shap.classes or [None]):
        values = pd.DataFrame(shap.values[..., at], shap.features.index, names)
        features = pd.DataFrame({"feature": names} | {name: names.map(own) for name, own in about.items()})
        features = features.join(_figures(values, numbers, folds))
        by_measure = features.groupby(["measure", "group"], sort=False)
        leaders = features.loc[by_measure["mean_abs_shap"].idxmax()].reset_index(drop=True)
        # The signed values are summed first, as statistics of one measure often offset each other.
        pooled = values.T.groupby(by_measure.ngroup().to_numpy()).sum().T
        measures = leaders[["measure", "group"]].join(_figures(pooled, numbers[leaders["feature"]], folds))
        measures = measures.assign(
            direction=leaders["direction"],
            features=by_measure.size().to_numpy(),
            leading_feature=leaders["feature"],
            statistic=leaders["statistic"],
            agrees=_agree(features, leaders, by_measure.ngroup().to_numpy()),
        )
        named = {} if output is None else {"class": output}
        yield features.assign(**named), measures.assign(**named)


def _agree(features: pd.DataFrame, leaders: pd.DataFrame, measure: Ints) -> Bools:
    weights = features["mean_abs_shap"].to_numpy()
    opposes = features["direction"].to_numpy() * leaders["direction"].to_numpy()[measure] < 0
    return np.bincount(measure, weights * opposes) <= _OPPOSED_SHARE * np.bincount(measure, weights)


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
