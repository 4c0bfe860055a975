"""A methods paragraph from what really ran."""

import json
from collections import Counter
from collections.abc import Iterator

from gazeload.checking.treatment import data_sentences
from gazeload.pages.methods_text import Methods, Sentence
from gazeload.pages.references import cited
from gazeload.pages.wording import counted, listed
from gazeload.reporting.cells import protocol_metrics
from gazeload.reporting.material import Material
from gazeload_base.metric_titles import metric_title
from gazeload_pipelines.search.trials import CLASS

_ICPC_GROUPS = {"fixation", "saccade", "pupil", "scanpath", "cluster"}
_THRESHOLDS = {
    "balanced": "the training rows' share of positives, which serves both classes alike",
    "f1": "the one with the best expected F1",
    "accuracy": "0.5",
}
_UNITS = {
    "participant": "participant",
    "task": "task family",
    "participant-task": "pair of a participant and a task family",
}


def methods_of(material: Material) -> Methods:
    parts = (_data, _features, _validation, _search, _scoring, _test, _explanations)
    return Methods.of(sentence for part in parts for sentence in part(material))


def _data(material: Material) -> Iterator[Sentence]:
    study, about = material.study, material.about
    rule = f" (positive above {study['cut']:g})" if study["cut"] is not None else ""
    rule = f" (positive where it is '{study['positive']}')" if study["positive"] else rule
    rule = f" ({listed(study['classes'])})" if study["classes"] else rule
    is_pooled, simulated = study["level"] == "participant", "simulated data of " * study["simulated"]
    readers = "their trials" if is_pooled else f"{study['participants']} participants"
    yield (
        f"We predicted the {study['kind']} target '{study['target']}'{rule} for {study['rows']:,} "
        f"{study['level']}s, from {simulated}{readers} on {study['tasks']} tasks."
    )
    if study["description"]:
        yield f"The label means: {study['description'].strip().removesuffix('.')}."
    yield from data_sentences(about, material.metrics["left_out"])
    if is_pooled:
        norms = ", corrected for what the training participants showed on those tasks" * _has_test(material)
        yield f"Each participant's features were the means over their trials{norms}."


def _features(material: Material) -> Iterator[Sentence]:
    inputs, about, study = material.inputs, material.about, material.study
    groups = Counter(inputs["groups"].values())
    if about.get("is_computed") and study["level"] == "fragment" and not about["has_fragments"]:
        yield "Fragments were derived from the code's syntax tree."
    if inputs["tabular"]:
        origin = (
            "computed from the recordings"
            if about.get("is_computed")
            else "taken from a feature table"
            if about
            else "used"
        )
        sizes = listed(f"{group} ({count})" for group, count in groups.items())
        relative = ", and gaze features were also taken relative to their trial" * (
            inputs["relative"] and _families(material) != ["paper"]
        )
        named = {name: group for name, group in inputs["groups"].items() if "__" in name}
        sources = {
            "abbad2022": bool(_ICPC_GROUPS & set(named.values())),
            "busjahn2015": "scanpath__vertical_next__mean" in named,
            "peitek2020": "scanpath__down_to_next_line__mean" in named,
        }
        text = f"{groups.total():,} features were {origin}, in the groups {sizes}{relative}."
        yield text, cited(*(key for key, is_used in sources.items() if is_used))
    if inputs["tabular"] and about.get("is_computed") and about["has_samples"] and "pupil" in groups:
        yield _pupil(study["features"]["pupil"])
    if "feature_trials" in material.tables:
        tuned = listed(material.tables["feature_trials"]["group"].unique())
        yield (
            f"Each fold chose the windows and limits of the {tuned} features on inner folds of its training "
            "rows. Any that are named here are those of the final model."
        )
    if inputs["series"]:
        encoded = f", with the code encoded by {' or '.join(study['encoders'])}" * bool(study["encoders"])
        yield f"Each trial was read as a series of fixations on words{encoded}.", cited("alakmeh2024")
    if inputs["history"]:
        yield (
            "The model also used the training labels of the same code"
            + " and the same reader" * ("participant" in inputs["history_of"])
            + ", so this is not a result of gaze alone."
        )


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


def _validation(material: Material) -> Iterator[Sentence]:
    study, folds = material.study, len(material.tables["folds"]) // material.study["repeats"]
    unit = _UNITS.get(study["scheme"], f"unit of the scheme '{study['scheme']}'")
    held_out = (
        f"each {unit} was left out alone"
        if study["folds"] is None
        else f"each {unit} was held out in one of them"
        + ", stratified by label" * bool(material.metrics["ladder"])
    )
    neither = ", with training on rows that shared neither" * (study["scheme"] == "participant-task")
    repeats = f" Scores are means over {study['repeats']} random groupings." * (study["repeats"] > 1)
    yield (
        f"We used nested cross-validation with {folds} outer folds: {held_out}{neither} (seed "
        f"{study['seed']}).{repeats}"
    )


def _search(material: Material) -> Iterator[Sentence]:
    counts = material.tables["trials"].groupby(["repeat", "fold"])["trial"].nunique()
    families = _families(material)
    if families == ["paper"]:
        yield (
            "In each fold, the published undersampling ensemble was fitted on the training rows, with "
            "nothing tuned.",
            cited("abbad2022"),
        )
        return
    budget = " to ".join(map(str, sorted({counts.min(), counts.max()})))
    learned = (
        "encoding, settings, calibration and threshold"
        if material.kind.marks_rows
        else "encoding, settings and calibration"
    )
    yield (
        f"In each fold, Optuna ran {budget} trial{'s' * int(counts.max() > 1)} of {listed(families)} on "
        f"inner folds of the training rows, from which alone the {learned} were learned.",
        cited("akiba2019"),
    )
    kept = {
        count
        for recipes in material.tables["folds"]["recipes"]
        for count in Counter(one.get(CLASS) for one in json.loads(recipes)).values()
    }
    if max(kept, default=0) > 1:
        sizes = " to ".join(map(str, sorted({min(kept), max(kept)})))
        yield (
            f"The {sizes} models that were not clearly behind the best on the inner folds were refitted on "
            "all training rows, and their scores were averaged."
        )
    else:
        yield "The one chosen model was refitted on all training rows."
    if "class" in material.tables["trials"]:
        yield "Each class had such a search against all others, and their scores were scaled to add up to 1."
    if material.kind.marks_rows and (rule := material.study["search"]["threshold"]):
        yield f"The threshold was {_THRESHOLDS.get(rule, f'fixed at {rule}')}."


def _scoring(material: Material) -> Iterator[Sentence]:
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
    simple = [one for one in material.baselines.values() if "leader" not in one]
    for is_beaten, claim in ((True, "lay above zero"), (False, "did not lie above zero")):
        if names := [one["phrase"] for one in simple if one["beaten"] == is_beaten]:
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


def _test(material: Material) -> Iterator[Sentence]:
    if not _has_test(material):
        return
    found = material.metrics["evidence"]
    yield (
        "Whether gaze tells anything more was tested on all rows, without the model, by the generalised "
        "covariance measure: the label and each gaze feature were regressed on "
        f"{listed(found['adjusted_for'] or ['a constant'])}, and their residuals were correlated.",
        cited("shah2020"),
    )
    yield (
        f"The null distribution came from flipping the residuals' signs for whole {found['cluster_unit']}, "
        "and the p-values of groups and measures were adjusted by resampling.",
        cited("cameron2008", "westfall1993"),
    )
    yield found["sentence"]


def _has_test(material: Material) -> bool:
    return material.metrics["evidence"] is not None


def _explanations(material: Material) -> Iterator[Sentence]:
    metrics = material.metrics
    exactness = "exact" if metrics["shapley_is_exact"] else "sampled"
    of_what = "loss and of the score" if "gain" in material.tables["importance"] else "score"
    yield (
        f"The model's use of the feature groups was measured by {exactness} group Shapley values of the "
        f"held-out {of_what}."
    )
    if moved := len(material.inputs["as_time"]) * material.inputs["tabular"]:
        yield (
            f"There, the {counted(moved, 'feature')} that tell reading time or mostly count fixations were "
            "the group time."
        )
    if material.shap:
        yield (
            f"Interventional SHAP values were computed for {metrics['shap_rows']:,} held-out scores, against "
            "typical training rows, and rescaled through the model's calibration.",
            cited("lundberg2017"),
        )
    libraries = material.about.get("libraries", {})
    if used := [
        f"{name} {libraries[name]}"
        for name in ("gazeload", "scikit-learn", "optuna", "tensorflow")
        if name in libraries
    ]:
        yield f"The software was {listed(used)}.", cited("pedregosa2011")


def _families(material: Material) -> list[str]:
    """The published ensemble has no trials."""
    final = [recipe["model"] for recipe in material.study["final"].values()]
    return list(dict.fromkeys([*material.tables["trials"]["model"].dropna(), *final]))
