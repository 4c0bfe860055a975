"""A methods paragraph from what really ran."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd

from gazeload.analysis.result_tables import protocol_metrics
from gazeload.analysis.three_answers import beats_the_model
from gazeload.reports.methods_text import Methods, Reference, Sentence, cited
from gazeload.reports.report_data import ReportData
from gazeload.reports.treatment_text import data_sentences
from gazeload.tables.inputs import Inputs
from gazeload_base.wording import counted, listed, metric_title, some
from gazeload_features.core.levels import ROW
from gazeload_pipelines.families.undersampled import PAPER
from gazeload_pipelines.search.trials import CLASS
from gazeload_pipelines.targets.target_kind import BALANCED

_MOST_NAMED = 12
_ICPC_GROUPS = {"fixation", "saccade", "pupil", "scanpath", "cluster"}
_THRESHOLDS = {
    "balanced": "the share of positives in the inner folds, which serves both classes alike",
    "f1": "the one with the best expected F1",
    "accuracy": "0.5",
}
_UNITS = {
    "participant": "participant",
    "task": "task family",
    "participant-task": "pair of a participant and a task family",
}


def methods_of(material: ReportData) -> Methods:
    parts = (_data, _features, _validation, _search, _scoring, _test, _explanations)
    return Methods.of(sentence for part in parts for sentence in part(material))


def _data(material: ReportData) -> Iterator[Sentence]:
    study, rows = material.study, material.about.get("rows", {})
    if study["level"] == ROW:
        yield (
            f"We predicted the {study['kind']} target '{study['target']}'{_label_rule(study)} for "
            f"{counted(study['rows'], ROW)} of a table."
        )
        yield from data_sentences(material.about, material.metrics["left_out"])
        return
    is_pooled = study["level"] == "participant"
    # A table of whole participants has one row for each, and no tasks.
    has_trials = not is_pooled or rows.get("trials") != study["rows"]
    if not is_pooled:
        origin = f"{counted(study['participants'], 'participant')} on {counted(study['tasks'], 'task')}"
    elif has_trials:
        origin = f"their trials on {counted(study['tasks'], 'task')}"
    else:
        origin = "one trial each" if material.about.get("is_computed") else "one row of features each"
    if study["simulated"]:
        origin = f"simulated data of {origin}"
    predicted = counted(study["rows"], rows.get("unit", study["level"]))
    yield (
        f"We predicted the {study['kind']} target '{study['target']}'{_label_rule(study)} for {predicted}, "
        f"from {origin}."
    )
    if study["description"]:
        yield f"The label means: {study['description'].strip().removesuffix('.')}."
    yield from data_sentences(material.about, material.metrics["left_out"])
    if material.about.get("is_computed") and study["level"] in ("line", "fragment"):
        yield f"A {study['level']} that a participant never looked at had no row, even if they had marked it."
    if is_pooled and has_trials:
        sentence = "Each participant's features were the means over their trials"
        # Runs that are older than the test took plain means.
        if _has_test(material):
            sentence += ", corrected for what the training participants showed on those tasks"
        yield f"{sentence}."


def _label_rule(study: dict[str, Any]) -> str:
    if study["cut"] is not None:
        return f" (positive above {study['cut']:g})"
    if study["positive"]:
        return f" (positive where it is '{study['positive']}')"
    return f" ({listed(study['classes'])})" if study["classes"] else ""


def _features(material: ReportData) -> Iterator[Sentence]:
    inputs, about, study = material.inputs, material.about, material.study
    if about.get("is_computed") and study["level"] == "fragment":
        if not about["has_fragments"]:
            yield "Fragments were derived from the code's syntax tree."
        elif about.get("has_derived_fragments"):
            yield "For tasks without fragments of their own, any were derived from the code's syntax tree."
    if inputs["tabular"]:
        yield from _table_features(material)
    if "feature_trials" in material.tables:
        tuned = listed(material.tables["feature_trials"]["group"].unique())
        yield (
            f"Each fold chose the windows and limits of the {tuned} features on inner folds of its training "
            "rows. Any that are named here are those of the final model."
        )
    if inputs["series"]:
        sentence = "Each trial was read as a series over its fixations"
        if inputs["tabular"]:
            sentence = "Some models read each trial as a series over its fixations"
        if study["encoders"]:
            sentence += f", with the code encoded by {' or '.join(study['encoders'])}"
        yield f"{sentence}.", cited("alakmeh2024")
    if inputs["history"]:
        whose = (
            "the same code and the same reader" if "participant" in inputs["history_of"] else "the same code"
        )
        yield f"The model also used the training labels of {whose}, so this is not a result of gaze alone."


def _table_features(material: ReportData) -> Iterator[Sentence]:
    inputs, about = material.inputs, material.about
    names = list(inputs["groups"])
    # The groups are those of every figure, in which the totals are `time`.
    shown = Inputs(**inputs).all_groups()
    sizes = listed(f"{group} ({count})" for group, count in Counter(shown[name] for name in names).items())
    if about.get("is_computed"):
        origin = "computed from the recordings"
    else:
        # A run of the first format does not say where its features came from.
        origin = "taken from a feature table" if about else "used"
    verb = "was" if len(names) == 1 else "were"
    yield (
        f"{counted(len(names), 'feature')} {verb} {origin}, in the groups {sizes}.",
        _feature_sources(material),
    )
    if inputs["as_time"]:
        yield "Reading time and the sums that mostly count fixations counted for the group time."
    if inputs["relative"] and _families(material) != [PAPER]:
        yield "Numeric features, but for any of the code, were also taken relative to their trial."
    if excluded := about.get("excluded_columns"):
        yield f"We kept these columns from the model: {some(excluded, _MOST_NAMED)}."
    if not about.get("is_computed"):
        return
    if any(name.startswith("pupil__size_") for name in names):
        yield _pupil(material.study["features"]["pupil"])
    elif any(name.startswith("pupil__fixation_") for name in names):
        yield "The pupil was measured by one value for each fixation, and was not cleaned."


def _feature_sources(material: ReportData) -> list[Reference]:
    """Cite where the measures come from, if gazeload made them. A table's own names may mean anything."""
    if not (material.about.get("is_computed") or material.about.get("has_our_features")):
        return []
    groups = material.inputs["groups"]
    sources = {
        "abbad2022": not _ICPC_GROUPS.isdisjoint(name.partition("__")[0] for name in groups),
        "busjahn2015": "scanpath__vertical_next__mean" in groups,
        "peitek2020": "scanpath__down_to_next_line__mean" in groups,
    }
    return cited(*(key for key, is_used in sources.items() if is_used))


def _pupil(settings: dict[str, float | str]) -> str:
    window = (
        f"measured from {settings['window_start_ms']:g} to {settings['window_end_ms']:g} ms after each "
        "fixation's onset"
    )
    if settings["cleaned"]:
        return f"The pupil, cleaned beforehand, was {window}."
    steps = [
        f"blinks were removed with margins of {settings['blink_margin_ms']:g} ms",
        f"samples beyond {settings['outlier_sd']:g} standard deviations dropped",
        f"gaps of up to {settings['max_gap_ms']:g} ms interpolated",
        f"a Butterworth low-pass of order {settings['lowpass_order']} applied at "
        f"{settings['lowpass_hz']:g} Hz",
    ]
    if mads := settings["speed_mads"]:
        steps.insert(0, f"dilation speeds beyond {mads:g} median absolute deviations were dropped")
    if settings["baseline_ms"]:
        verb = "subtracted" if settings["baseline"] == "subtract" else "divided out"
        steps.append(f"the median of each trial's first {settings['baseline_ms']:g} ms {verb}")
    return f"The pupil was {window}; before that, {listed(steps)}."


def _validation(material: ReportData) -> Iterator[Sentence]:
    study, metrics = material.study, material.metrics
    folds = material.tables["folds"]["fold"].nunique()
    unit = _UNITS.get(study["scheme"])
    if study["level"] == ROW:
        unit = f"group of rows with the same '{study['grouped_by']}'" if study["grouped_by"] else ROW
    if unit is None:
        held_out = f"they were made by our own scheme '{study['scheme']}'"
    elif study["folds"] is None:
        held_out = f"each {unit} was left out alone"
    else:
        held_out = f"each {unit} was held out in one of them"
        # Runs that are older than the ladder of baselines were not stratified.
        if metrics["ladder"] or study["level"] == ROW:
            held_out += ", stratified by label"
    if study["scheme"] == "participant-task":
        held_out += ", with training on rows that shared neither"
    # Without trials, nothing is searched within a fold.
    kind = "nested cross-validation" if len(material.tables["trials"]) else "cross-validation"
    yield f"We used {kind} with {folds} outer folds: {held_out} (seed {study['seed']})."
    if study["repeats"] > 1:
        yield f"Scores are means over {study['repeats']} random groupings."
    if constant := len(metrics["one_class_folds"]["train"]):
        yield f"In {counted(constant, 'fold')}, all training rows had one label, which was predicted."


def _search(material: ReportData) -> Iterator[Sentence]:
    trials = material.tables["trials"]
    rule = material.study["search"]["threshold"]
    if trials.empty:
        yield (
            "In each fold, the published undersampling ensemble was fitted on the training rows, with "
            "nothing tuned.",
            cited("abbad2022"),
        )
        if not (material.inputs["history"] or (rule or BALANCED) != BALANCED):
            return
        yield "Unlike in that paper, its scores were calibrated on inner folds of the training rows."
    else:
        # The search for the final model has no fold.
        yield from _trials(material, trials[trials["fold"].notna()])
        yield from _choices(material)
    if material.kind.marks_rows and rule:
        yield f"The threshold was {_THRESHOLDS.get(rule, f'fixed at {rule}')}."


def _trials(material: ReportData, trials: pd.DataFrame) -> Iterator[Sentence]:
    counts = trials.groupby(["repeat", "fold"])["trial"].nunique()
    noun = "trials" if counts.max() > 1 else "trial"
    learned = "encoding, settings and calibration"
    if material.kind.marks_rows:
        learned = "encoding, settings, calibration and threshold"
    yield (
        f"In each fold, Optuna ran {_range(counts)} {noun} of {listed(trials['model'].unique())} on inner "
        f"folds of the training rows, from which alone the {learned} were learned.",
        cited("akiba2019"),
    )
    if CLASS in trials:
        yield "Each class had such a search against all others, and their scores were scaled to add up to 1."
    if seconds := material.study["search"]["seconds"]:
        yield f"A search began no further trial after {seconds:g} s."
    states = trials["state"].value_counts()
    fates = {"pruned": "pruned, as they lagged behind on the first inner folds", "fail": "lost to an error"}
    for state, fate in fates.items():
        if count := states.get(state, 0):
            yield f"Of the folds' {len(trials):,} trials, {count:,} {'was' if count == 1 else 'were'} {fate}."


def _choices(material: ReportData) -> Iterator[str]:
    """Say which models were chosen in the folds, and which on all rows."""
    folds = [json.loads(recipes) for recipes in material.tables["folds"]["recipes"]]
    sizes = [size for recipes in folds for size in Counter(recipe.get(CLASS) for recipe in recipes).values()]
    if max(sizes) > 1:
        measure = material.study["search"].get("metric") or "loss"
        is_weighted = any(len({recipe.get("weight") for recipe in recipes}) > 1 for recipes in folds)
        average = "averaged, with weights from those folds" if is_weighted else "averaged"
        yield (
            f"By their {measure} on the inner folds, {_range(sizes)} models were chosen and refitted on all "
            f"training rows, and their scores were {average}."
        )
    else:
        yield "The one chosen model was refitted on all training rows."
    chosen = Counter(
        name for recipes in folds for name in dict.fromkeys(recipe["model"] for recipe in recipes)
    )
    counts = listed(f"{name} in {count:,}" for name, count in chosen.most_common())
    yield f"Of the {len(folds):,} folds, the search chose {counts}."
    final = list(material.study["final"].values())
    titles = listed(dict.fromkeys(map(_recipe_title, final)))
    yield f"For the final model, which was not scored, the same search on all rows chose {titles}."


def _recipe_title(recipe: dict[str, Any]) -> str:
    details = [f"{name.rpartition('__')[2]} {_setting(value)}" for name, value in recipe["params"].items()]
    if recipe["k_features"]:
        details.append(f"up to {recipe['k_features']} selected features")
    if recipe["undersample"]:
        details.append("undersampled")
    title = f"{recipe['model']} ({', '.join(details)})" if details else recipe["model"]
    return f"{title} for '{recipe[CLASS]}'" if recipe.get(CLASS) else title


def _setting(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _range(counts: Collection[int]) -> str:
    return " to ".join(map(str, sorted({min(counts), max(counts)})))


def _scoring(material: ReportData) -> Iterator[Sentence]:
    metrics = material.metrics
    primary = metrics["verdict_metric"]
    if metrics[primary] is not None:
        low, high = metrics["intervals"][primary]
        interval = (
            ""
            if low is None
            else f" (95% bootstrap interval {low:.2f} to {high:.2f}, resampling the held-out units)"
        )
        yield (
            f"Pooled over the held-out rows, the {metric_title(primary)} was "
            f"{metrics[primary]:.2f}{interval}."
        )
    claims: dict[str, list[str]] = {"lay above zero": [], "included zero": [], "lay below zero": []}
    for baseline in material.baselines.values():
        # In an early run, the context was compared with another model than the tuned one.
        if "leader" in baseline:
            continue
        if baseline["beaten"]:
            claims["lay above zero"].append(baseline["phrase"])
        elif beats_the_model(baseline):
            claims["lay below zero"].append(baseline["phrase"])
        elif baseline["difference"]["low"] is not None:
            claims["included zero"].append(baseline["phrase"])
    for claim, names in claims.items():
        if names:
            yield f"The paired interval of its lead {claim} against {listed(names)}."
    yield from metrics["remarks"]
    protocol = protocol_metrics(metrics)
    if "balanced_f1" in protocol:
        yield "Balanced scores were also taken, on undersampled test rows.", cited("abbad2022")
    elif protocol:
        yield "The mean of the folds' own AUCs was also taken.", cited("alakmeh2024")
    if test := metrics.get("permutation"):
        yield (
            f"A permutation test with {len(test['null_scores'])} shuffled studies gave p = "
            f"{test['p_value']:.3f}."
        )


def _test(material: ReportData) -> Iterator[Sentence]:
    if not _has_test(material):
        return
    found = material.metrics["evidence"]
    if not found["features"] or found.get("label_is_explained"):
        # No test was run, and the sentence says why.
        yield found["sentence"]
        return
    yield (
        "Whether gaze tells anything more was tested on all labelled rows, without the model, by the "
        "generalised covariance measure: the label and each gaze feature were regressed on "
        f"{listed(found['adjusted_for'] or ['a constant'])}, and their residuals were correlated.",
        cited("shah2020"),
    )
    yield (
        f"The null distribution came from flipping the residuals' signs for whole {found['cluster_unit']}, "
        "and the p-values of groups and measures were adjusted by resampling.",
        cited("cameron2008", "westfall1993"),
    )
    yield found["sentence"]


def _has_test(material: ReportData) -> bool:
    return material.metrics["evidence"] is not None


def _explanations(material: ReportData) -> Iterator[Sentence]:
    metrics = material.metrics
    exactness = "exact" if metrics["shapley_is_exact"] else "sampled"
    rows = len(material.tables["predictions"])
    explained = material.about.get("explained_rows", rows)
    sample = f", in a random {explained:,} of the {rows:,} scored rows" if explained < rows else ""
    of_what = "loss and of the score" if "gain" in material.tables["importance"] else "score"
    yield (
        f"The model's use of the feature groups was measured by {exactness} group Shapley values of the "
        f"held-out {of_what}{sample}."
    )
    if material.shap:
        yield (
            f"Interventional SHAP values were computed for {metrics['shap_rows']:,} held-out scores, against "
            "typical training rows, and rescaled through any calibration.",
            cited("lundberg2017"),
        )
    libraries = material.about.get("libraries", {})
    names = ["gazeload", "scikit-learn", "tensorflow"]
    if len(material.tables["trials"]):
        names += ["optuna", *(name for name in ("xgboost", "lightgbm") if name in _families(material))]
    if used := [f"{name} {libraries[name]}" for name in names if name in libraries]:
        yield f"The software was {listed(used)}.", cited("pedregosa2011")


def _families(material: ReportData) -> list[str]:
    """The published ensemble has no trials."""
    final = [recipe["model"] for recipe in material.study["final"].values()]
    return list(dict.fromkeys([*material.tables["trials"]["model"].dropna(), *final]))
