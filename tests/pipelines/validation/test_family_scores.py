import pytest

from gazeload import Search, Validation
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.validation.evaluation import evaluate
from gazeload_pipelines.validation.plan import make_plan
from support import dataset, feature_table


def test_a_family_scores_as_it_does_when_it_is_searched_alone():
    plan = make_plan(dataset(feature_table()), Validation(folds=2))
    both = evaluate(plan, Search(models=["logistic", "lasso"], trials=2), Runner(1))
    alone = evaluate(plan, Search(models=["lasso"], trials=1), Runner(1))
    families = both.families.set_index("family")

    assert families.index[0] == "average"
    assert families.loc["average", "brier"] == both.metrics["brier"]
    assert families.loc["lasso", "brier"] == pytest.approx(alone.metrics["brier"])
    assert families.loc["logistic", "brier"] != pytest.approx(alone.metrics["brier"])
    assert families.loc["lasso", "difference"] == pytest.approx(alone.metrics["auc"] - both.metrics["auc"])
    assert families.loc[["lasso", "logistic"], "weight"].sum() == pytest.approx(1)
