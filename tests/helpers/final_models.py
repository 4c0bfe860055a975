"""Models for the tests of prediction and serving, which have no use for the outer folds of `tune`."""

import shutil
from functools import cache

import gazeload
from gazeload import Columns, Target, Validation
from gazeload.model.building import build_model
from gazeload.tables.training_table import load_training_table
from gazeload_pipelines.search.choice import search_models
from gazeload_pipelines.search.options import families_for
from gazeload_pipelines.validation.plan import make_plan
from support import QUICK, feature_table


def final_model_and_scores(data, target, level=None, search=QUICK["search"], columns=None, settings=None):
    """Train the model that `tune` stores, and return it with the scores that training gives its rows."""
    target = Target(target)
    training = load_training_table(data, target, level, columns or Columns(), search, settings)
    plan = make_plan(training.dataset(), Validation())
    final = search_models(plan.data, plan.scheme, families_for(search, plan.data), search, 0)
    model = build_model(training, target, plan, search, final)
    return model, final.ensemble.score(plan.data.features)


def final_model(data, target, **options):
    model, _ = final_model_and_scores(data, target, **options)
    return model


def without_samples(study, folder):
    """Copy a study without its samples. Its tables are a third as wide, and fixations are all it needs."""
    return shutil.copytree(study, folder, ignore=shutil.ignore_patterns("samples.*"))


@cache
def register_ladder(store):
    """Register as `ladder` a weak version, a strong one on the same folds, and the strongest on others."""
    tables = [feature_table(effect=0.5), feature_table(effect=2), feature_table(effect=9, participants=7)]
    return [gazeload.tune(table, "hard", register="ladder", store=store, **QUICK) for table in tables]
