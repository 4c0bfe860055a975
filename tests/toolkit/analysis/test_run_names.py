"""The names that tell runs apart."""

from gazeload.analysis.run_names import distinct_run_names, run_name


def test_a_name_begins_with_the_target_the_scheme_and_the_model(tuned):
    name = run_name(tuned.metrics["study"])
    assert name.startswith("demanding, new participant, logistic, fragment, ")
    assert name.endswith("3 folds, 1 trial (simulated)")


def test_runs_that_are_shown_together_are_named_by_what_differs(tuned):
    facts = tuned.metrics["study"] | {"simulated": False}
    other_models = facts | {"search": facts["search"] | {"models": ["lasso", "lightgbm"]}}
    twin = facts | {"run_id": "abcdef0123"}
    assert distinct_run_names([other_models, facts | {"seed": 1}, facts, twin]) == [
        "demanding, new participant, lasso + lightgbm",
        "demanding, new participant, logistic, seed 1",
        f"demanding, new participant, logistic [{tuned.run_id[:8]}]",
        "demanding, new participant, logistic [abcdef01]",
    ]
