"""Write the methods paragraph of a run, from what really ran."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from gazeload.analysis.result_tables import protocol_metrics
from gazeload.analysis.three_answers import beats_the_model
from gazeload.reports.methods_text import Methods, Reference, Sentence, cited
from gazeload.reports.report_data import Configuration, ReportData, hyperparameter_texts
from gazeload.reports.treatment_text import data_sentences
from gazeload.tables.inputs import Inputs
from gazeload_base.wording import counted, listed, metric_title, some
from gazeload_features.core.levels import PARTICIPANT, ROW
from gazeload_pipelines.families.undersampled import PAPER
from gazeload_pipelines.search.trials import CLASS
from gazeload_pipelines.targets.target_kind import BALANCED

_MOST_NAMED_COLUMNS = 12
_ICPC_GROUPS = {"fixation", "saccade", "pupil", "scanpath", "cluster"}
_THRESHOLDS = {
    "balanced": "the share of positives in the inner folds, which serves both classes alike",
    "f1": "the one with the best expected F1",
    "accuracy": "0.5",
}
_HELD_OUT_UNITS = {
    "participant": "participant",
    "task": "task family",
    "participant-task": "pair of a participant and a task family",
}


def methods_of(data: ReportData) -> Methods:
    """Write the paragraph, in the order in which the steps of a run are taken."""
    return Methods.of(
        [
            *_data_sentences(data),
            *_feature_sentences(data),
            *_validation_sentences(data),
            *_search_sentences(data),
            *_score_sentences(data),
            *_evidence_sentences(data),
            *_explanation_sentences(data),
            *_software_sentences(data),
        ]
    )


def _data_sentences(data: ReportData) -> Iterator[Sentence]:
    """Say what was predicted for which rows, and what was done to the data."""
    study = data.study
    level = study["level"]
    opening = f"We predicted the {study['kind']} target '{study['target']}'{_label_rule(study)}"
    if level == ROW:
        yield f"{opening} for {counted(study['rows'], ROW)} of a table."
    else:
        unit = data.about.get("rows", {}).get("unit", level)
        yield f"{opening} for {counted(study['rows'], unit)}, from {_origin_of_rows(data)}."
        if study["description"]:
            yield f"The label means: {study['description'].strip().removesuffix('.')}."
    yield from data_sentences(data.about, data.metrics["left_out"])
    if data.about.get("is_computed") and level in ("line", "fragment"):
        yield f"A {level} that a participant never looked at had no row, even if they had marked it."
    if _pools_trials(data):
        sentence = "Each participant's features were the means over their trials"
        # Runs that are older than the test took plain means.
        if data.metrics["evidence"] is not None:
            sentence += ", corrected for what the training participants showed on those tasks"
        yield f"{sentence}."


def _label_rule(study: dict[str, Any]) -> str:
    """Say in brackets which values are positive, or which classes there are."""
    if study["cut"] is not None:
        return f" (positive above {study['cut']:g})"
    if study["positive"]:
        return f" (positive where it is '{study['positive']}')"
    return f" ({listed(study['classes'])})" if study["classes"] else ""


def _pools_trials(data: ReportData) -> bool:
    """Tell whether a row is a participant with several trials. A table may have one row for each instead."""
    trial_count = data.about.get("rows", {}).get("trials")
    return data.study["level"] == PARTICIPANT and trial_count != data.study["rows"]


def _origin_of_rows(data: ReportData) -> str:
    """Say whose reading of how many tasks the rows come from."""
    study = data.study
    if study["level"] != PARTICIPANT:
        origin = f"{counted(study['participants'], 'participant')} on {counted(study['tasks'], 'task')}"
    elif _pools_trials(data):
        origin = f"their trials on {counted(study['tasks'], 'task')}"
    elif data.about.get("is_computed"):
        origin = "one trial each"
    else:
        origin = "one row of features each"
    return f"simulated data of {origin}" if study["simulated"] else origin


def _feature_sentences(data: ReportData) -> Iterator[Sentence]:
    """Say what the models read: features, series of fixations, and earlier labels."""
    inputs, about, study = data.inputs, data.about, data.study
    if about.get("is_computed") and study["level"] == "fragment":
        if not about["has_fragments"]:
            yield "Fragments were derived from the code's syntax tree."
        elif about.get("has_derived_fragments"):
            yield "For tasks without fragments of their own, any were derived from the code's syntax tree."
    if inputs["tabular"]:
        yield from _tabular_sentences(data)
    if "feature_trials" in data.tables:
        groups = listed(data.tables["feature_trials"]["group"].unique())
        yield (
            f"Each fold chose the windows and limits of the {groups} features on inner folds of its training "
            "rows. Any that are named here are those of the final model."
        )
    if inputs["series"]:
        opening = "Some models read each trial" if inputs["tabular"] else "Each trial was read"
        sentence = f"{opening} as a series over its fixations"
        if study["encoders"]:
            sentence += f", with the code encoded by {' or '.join(study['encoders'])}"
        yield f"{sentence}.", cited("alakmeh2024")
    if inputs["history"]:
        whose = "the same code"
        if PARTICIPANT in inputs["history_of"]:
            whose += " and the same reader"
        yield f"The model also used the training labels of {whose}, so this is not a result of gaze alone."


def _tabular_sentences(data: ReportData) -> Iterator[Sentence]:
    """Count the features by group, and say where they came from and how the pupil was measured."""
    inputs, about = data.inputs, data.about
    features = list(inputs["groups"])
    # The groups are those of every figure, in which the totals are `time`.
    group_of = Inputs(**inputs).all_groups()
    group_sizes = Counter(group_of[feature] for feature in features)
    groups = listed(f"{group} ({size})" for group, size in group_sizes.items())
    if about.get("is_computed"):
        origin = "computed from the recordings"
    elif about:
        origin = "taken from a feature table"
    else:
        # A run of the first format does not say where its features came from.
        origin = "used"
    subject = f"{counted(len(features), 'feature')} {_was_or_were(len(features))}"
    yield f"{subject} {origin}, in the groups {groups}.", _feature_references(data)

    if data.study.get("group_choice"):
        yield (
            f"The model had these groups by our choice ({data.study['group_choice']}), while the "
            "baselines and the test of the gaze had all."
        )
    if inputs["as_time"]:
        yield "Reading time and the sums that mostly count fixations counted for the group time."
    if inputs["relative"] and _model_families(data) != [PAPER]:
        yield "Numeric features, but for any of the code, were also taken relative to their trial."
    if about.get("excluded_columns"):
        yield f"We kept these columns from the model: {some(about['excluded_columns'], _MOST_NAMED_COLUMNS)}."
    if not about.get("is_computed"):
        return
    if any(feature.startswith("pupil__size_") for feature in features):
        yield _pupil_sentence(data.study["features"]["pupil"])
    elif any(feature.startswith("pupil__fixation_") for feature in features):
        yield "The pupil was measured by one value for each fixation, and was not cleaned."


def _feature_references(data: ReportData) -> list[Reference]:
    """Cite where the measures come from, if gazeload made them. A table's own names may mean anything."""
    if not (data.about.get("is_computed") or data.about.get("has_our_features")):
        return []
    features = data.inputs["groups"]
    keys = []
    if any(feature.partition("__")[0] in _ICPC_GROUPS for feature in features):
        keys.append("abbad2022")
    if "scanpath__vertical_next__mean" in features:
        keys.append("busjahn2015")
    if "scanpath__down_to_next_line__mean" in features:
        keys.append("peitek2020")
    return cited(*keys)


def _pupil_sentence(settings: dict[str, float | str]) -> str:
    """Give the pupil's window, and each step of its cleaning."""
    window = (
        f"measured from {settings['window_start_ms']:g} to {settings['window_end_ms']:g} ms after each "
        "fixation's onset"
    )
    if settings["cleaned"]:
        return f"The pupil, cleaned beforehand, was {window}."
    steps = []
    if settings["speed_mads"]:
        steps.append(
            f"dilation speeds beyond {settings['speed_mads']:g} median absolute deviations were dropped"
        )
    steps += [
        f"blinks were removed with margins of {settings['blink_margin_ms']:g} ms",
        f"samples beyond {settings['outlier_sd']:g} standard deviations dropped",
        f"gaps of up to {settings['max_gap_ms']:g} ms interpolated",
        f"a Butterworth low-pass of order {settings['lowpass_order']} applied at "
        f"{settings['lowpass_hz']:g} Hz",
    ]
    if settings["baseline_ms"]:
        verb = "subtracted" if settings["baseline"] == "subtract" else "divided out"
        steps.append(f"the median of each trial's first {settings['baseline_ms']:g} ms {verb}")
    return f"The pupil was {window}; before that, {listed(steps)}."


def _validation_sentences(data: ReportData) -> Iterator[Sentence]:
    """Say how the outer folds were made."""
    study = data.study
    if study.get("test"):
        yield from _test_sentences(study)
        return
    method = "nested cross-validation" if data.has_search else "cross-validation"
    fold_count = data.tables["folds"]["fold"].nunique()
    held_out = _what_was_held_out(data)
    yield f"We used {method} with {fold_count} outer folds: {held_out} (seed {study['seed']})."
    if study["repeats"] > 1:
        yield f"Scores are means over {study['repeats']} random groupings."
    one_class_folds = data.metrics["one_class_folds"]["train"]
    if one_class_folds:
        folds = counted(len(one_class_folds), "fold")
        yield f"In {folds}, all training rows had one label, which was predicted."


def _test_sentences(study: dict[str, Any]) -> Iterator[str]:
    """Say on which other data the model was trained, and how the two were matched."""
    test = study["test"]
    trained_on = test["trained_on"]
    rows = counted(trained_on["rows"], ROW)
    if "participants" in trained_on:
        rows += f" of {counted(trained_on['participants'], 'participant')}"
    yield (
        f"These rows, of {study['test_data']}, were only tested, as one fold. The model and the baselines "
        f"were trained on {rows} of {study['data'] or 'other data'} (seed {study['seed']})."
    )
    left_out = len(test["only_in_training"]) + len(test["only_in_test"])
    if left_out:
        yield f"{counted(left_out, 'feature')} that one of the two lacked {_was_or_were(left_out)} left out."
    if test["map"]:
        pairs = [f"{old} as {'unlabelled' if new in (None, '') else new}" for old, new in test["map"].items()]
        yield f"Of the test data's label '{test['target']}', we counted {listed(pairs)}."


def _what_was_held_out(data: ReportData) -> str:
    """Name the unit that the folds hold out, and say how it was spread over them."""
    study = data.study
    if study["level"] != ROW:
        unit = _HELD_OUT_UNITS.get(study["scheme"])
    elif study["grouped_by"]:
        unit = f"group of rows with the same '{study['grouped_by']}'"
    else:
        unit = ROW
    if unit is None:
        return f"they were made by our own scheme '{study['scheme']}'"

    if study["folds"] is None:
        text = f"each {unit} was left out alone"
    else:
        text = f"each {unit} was held out in one of them"
        # Runs that are older than the ladder of baselines were not stratified.
        if data.metrics["ladder"] or study["level"] == ROW:
            text += ", stratified by label"
    if study["scheme"] == "participant-task":
        text += ", with training on rows that shared neither"
    return text


def _search_sentences(data: ReportData) -> Iterator[Sentence]:
    """Say how the models and the threshold were chosen."""
    rule = data.study["search"]["threshold"]
    if data.has_search:
        yield from _optuna_sentences(data)
        yield from _choice_sentences(data)
    else:
        yield (
            "In each fold, the published undersampling ensemble was fitted on the training rows, with "
            "nothing tuned.",
            cited("abbad2022"),
        )
        has_other_threshold = bool(rule) and rule != BALANCED
        if not data.inputs["history"] and not has_other_threshold:
            return
        yield "Unlike in that paper, its scores were calibrated on inner folds of the training rows."
    if data.kind.marks_rows and rule:
        threshold = _THRESHOLDS.get(rule, f"fixed at {rule}")
        yield f"The threshold was {threshold}."


def _optuna_sentences(data: ReportData) -> Iterator[Sentence]:
    """Count the folds' search trials, and those of them that did not finish."""
    # The search for the final model has no fold.
    trials = data.tables["trials"].dropna(subset="fold")
    counts = trials.groupby(["repeat", "fold"])["trial"].nunique()
    noun = "trials" if counts.max() > 1 else "trial"
    learned = ["encoding", "settings", "calibration"]
    if data.kind.marks_rows:
        learned.append("threshold")
    yield (
        f"In each fold, Optuna ran {_range_text(counts)} {noun} of {listed(trials['model'].unique())} on "
        f"inner folds of the training rows, from which alone the {listed(learned)} were learned.",
        cited("akiba2019"),
    )
    if CLASS in trials:
        yield "Each class had such a search against all others, and their scores were scaled to add up to 1."
    if seconds := data.study["search"]["seconds"]:
        yield f"A search began no further trial after {seconds:g} s."
    fates = {"pruned": "pruned, as they lagged behind on the first inner folds", "fail": "lost to an error"}
    for state, fate in fates.items():
        count = (trials["state"] == state).sum()
        if count:
            yield f"Of the folds' {len(trials):,} trials, {count:,} {_was_or_were(count)} {fate}."


def _choice_sentences(data: ReportData) -> Iterator[str]:
    """Say which models were chosen in the folds, and which on all rows."""
    folds = data.fold_configurations
    ensemble_sizes: list[int] = []
    folds_by_family: Counter[str] = Counter()
    is_weighted = False
    for chosen in folds:
        # Each class of a nominal target has an ensemble of its own.
        ensemble_sizes += Counter(configuration.get(CLASS) for configuration in chosen).values()
        for family in dict.fromkeys(configuration["model"] for configuration in chosen):
            folds_by_family[family] += 1
        weights = {configuration.get("weight") for configuration in chosen}
        is_weighted |= len(weights) > 1

    if max(ensemble_sizes) > 1:
        metric = data.study["search"].get("metric") or "loss"
        averaged = "averaged, with weights from those folds" if is_weighted else "averaged"
        yield (
            f"By their {metric} on the inner folds, {_range_text(ensemble_sizes)} models were chosen and "
            f"refitted on all training rows, and their scores were {averaged}."
        )
    else:
        yield "The one chosen model was refitted on all training rows."
    titles = listed(dict.fromkeys(map(_configuration_title, data.final_configurations)))
    if data.study.get("test"):
        yield f"The tested model was of {titles}."
        return
    counts = listed(f"{family} in {count:,}" for family, count in folds_by_family.most_common())
    yield f"Of the {len(folds):,} folds, the search chose {counts}."
    yield f"For the final model, which was not scored, the same search on all rows chose {titles}."


def _configuration_title(configuration: Configuration) -> str:
    """Name a chosen model, with its settings in brackets."""
    settings = hyperparameter_texts(configuration, " ")
    if configuration["k_features"]:
        settings.append(f"up to {configuration['k_features']} selected features")
    if configuration["undersample"]:
        settings.append("undersampled")
    title = configuration["model"]
    if settings:
        title += f" ({', '.join(settings)})"
    if configuration.get(CLASS):
        title += f" for '{configuration[CLASS]}'"
    return title


def _score_sentences(data: ReportData) -> Iterator[Sentence]:
    """Give the leading score, the leads over the baselines, and any further scoring."""
    metrics = data.metrics
    metric = metrics["verdict_metric"]
    if metrics[metric] is not None:
        sentence = f"Pooled over the held-out rows, the {metric_title(metric)} was {metrics[metric]:.2f}"
        low, high = metrics["intervals"][metric]
        if low is not None:
            sentence += f" (95% bootstrap interval {low:.2f} to {high:.2f}, resampling the held-out units)"
        yield f"{sentence}."
    yield from _lead_sentences(data)
    yield from metrics["remarks"]
    protocol = protocol_metrics(metrics)
    if "balanced_f1" in protocol:
        yield "Balanced scores were also taken, on undersampled test rows.", cited("abbad2022")
    elif protocol:
        yield "The mean of the folds' own AUCs was also taken.", cited("alakmeh2024")
    if permutation := metrics.get("permutation"):
        shuffles = len(permutation["null_scores"])
        yield f"A permutation test with {shuffles} shuffled studies gave p = {permutation['p_value']:.3f}."


def _lead_sentences(data: ReportData) -> Iterator[str]:
    """Sort the baselines by where the interval of the model's lead over them lay."""
    above, around, below = [], [], []
    for baseline in data.baselines.values():
        # In an early run, the context was compared with another model than the tuned one.
        if "leader" in baseline:
            continue
        if baseline["beaten"]:
            above.append(baseline["phrase"])
        elif beats_the_model(baseline):
            below.append(baseline["phrase"])
        elif baseline["difference"]["low"] is not None:
            around.append(baseline["phrase"])
    for place, baselines in (("lay above zero", above), ("included zero", around), ("lay below zero", below)):
        if baselines:
            yield f"The paired interval of its lead {place} against {listed(baselines)}."


def _evidence_sentences(data: ReportData) -> Iterator[Sentence]:
    """Describe the test of whether the gaze tells, and give its answer or the reason why it was not run."""
    evidence = data.metrics["evidence"]
    if evidence is None:
        return
    if evidence["features"] and not evidence.get("label_is_explained"):
        yield (
            "Whether gaze tells anything more was tested on all labelled rows, without the model, by the "
            "generalised covariance measure: the label and each gaze feature were regressed on "
            f"{listed(evidence['adjusted_for'] or ['a constant'])}, and their residuals were correlated.",
            cited("shah2020"),
        )
        yield (
            "The null distribution came from flipping the residuals' signs for whole "
            f"{evidence['cluster_unit']}, and the p-values of groups and measures were adjusted by "
            "resampling.",
            cited("cameron2008", "westfall1993"),
        )
    yield evidence["sentence"]


def _explanation_sentences(data: ReportData) -> Iterator[Sentence]:
    """Say how the Shapley values of the groups and the SHAP values of the features were computed."""
    exactness = "exact" if data.metrics["shapley_is_exact"] else "sampled"
    explained = "loss and of the score" if "gain" in data.tables["importance"] else "score"
    sentence = (
        f"The model's use of the feature groups was measured by {exactness} group Shapley values of the "
        f"held-out {explained}"
    )
    row_count = len(data.tables["predictions"])
    sample_size = data.about.get("explained_rows", row_count)
    if sample_size < row_count:
        sentence += f", in a random {sample_size:,} of the {row_count:,} scored rows"
    yield f"{sentence}."
    if data.shap:
        yield (
            f"Interventional SHAP values were computed for {data.metrics['shap_rows']:,} held-out scores, "
            "against typical training rows, and rescaled through any calibration.",
            cited("lundberg2017"),
        )


def _software_sentences(data: ReportData) -> Iterator[Sentence]:
    """Name the versions of the libraries that the run used."""
    libraries = ["gazeload", "scikit-learn", "tensorflow"]
    if data.has_search:
        libraries.append("optuna")
        libraries += [name for name in ("xgboost", "lightgbm") if name in _model_families(data)]
    versions = data.about.get("libraries", {})
    software = [f"{name} {versions[name]}" for name in libraries if name in versions]
    if software:
        yield f"The software was {listed(software)}.", cited("pedregosa2011")


def _model_families(data: ReportData) -> list[str]:
    """List the families that were tried or chosen. The published ensemble has no search trials."""
    tried = data.tables["trials"]["model"].dropna()
    chosen = [configuration["model"] for configuration in data.final_configurations]
    return list(dict.fromkeys([*tried, *chosen]))


def _range_text(counts: Collection[int]) -> str:
    fewest, most = min(counts), max(counts)
    return f"{most}" if fewest == most else f"{fewest} to {most}"


def _was_or_were(count: int) -> str:
    return "was" if count == 1 else "were"
