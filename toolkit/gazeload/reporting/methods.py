"""A methods paragraph from what really ran, and the papers to cite for it."""

from collections import Counter
from collections.abc import Iterator

from gazeload.pages.wording import listed
from gazeload.reporting.cells import protocol_metrics
from gazeload.reporting.material import Material
from gazeload_base.metric_titles import metric_title

_ICPC = (
    "Abbad-Andaloussi, Sorg and Weber. Estimating Developers' Cognitive Load at a Fine-grained Level Using "
    "Eye-tracking Measures. ICPC 2022. doi:10.1145/3524610.3527890"
)
_FSE = (
    "Alakmeh, Reich, Jäger and Fritz. Predicting Code Comprehension: A Novel Approach to Align Human "
    "Gaze with "
    "Code using Deep Neural Networks. FSE 2024. doi:10.1145/3660795"
)
_BUSJAHN = (
    "Busjahn, Bednarik, Begel, Crosby, Paterson, Schulte, Sharif and Tamm. Eye Movements in Code Reading: "
    "Relaxing the Linear Order. ICPC 2015. doi:10.1109/ICPC.2015.36"
)
_TEST_SOURCES = {
    "Shah and Peters. The Hardness of Conditional Independence Testing and the Generalised Covariance "
    "Measure. Annals of Statistics 48(3), 2020.": "the test's statistic",
    "Cameron, Gelbach and Miller. Bootstrap-Based Improvements for Inference with Clustered Errors. "
    "Review of Economics and Statistics 90(3), 2008.": "the test's null distribution",
    "Westfall and Young. Resampling-Based Multiple Testing. Wiley, 1993.": "the adjusted p-values",
}
# The public studies, by the titles that `get_dataset` gives them.
_DATA = {
    "Abbad-Andaloussi, Sorg and Weber, ICPC 2022": _ICPC,
    "Alakmeh, Reich, Jäger and Fritz, FSE 2024": _FSE,
}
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


def methods_paragraph(material: Material) -> str:
    parts = (_data, _features, _validation, _search, _scoring, _test, _explanations)
    return " ".join(sentence for part in parts for sentence in part(material))


def citations(material: Material) -> list[tuple[str, str]]:
    """Each source, with what was taken from it."""
    inputs, about, protocol = material.inputs, material.about, protocol_metrics(material.metrics)
    features = inputs["groups"] if inputs["tabular"] else {}
    title = about.get("title", "")
    data = about.get("citation") or next((paper for name, paper in _DATA.items() if name in title), None)
    uses = [
        (data, "the data", data),
        (
            _ICPC,
            "the feature groups",
            any("__" in name and features[name] in _ICPC_GROUPS for name in features),
        ),
        (_ICPC, "the ensemble", "paper" in _families(material)),
        (_ICPC, "the balanced scores", "balanced_f1" in protocol),
        (_FSE, "the sequence model or its reference methods", inputs["series"]),
        (_FSE, "the mean AUC of the folds", "mean_fold_auc" in protocol),
        (_BUSJAHN, "the reading-order measures", "scanpath__vertical_next__mean" in features),
        *((paper, what, _has_test(material)) for paper, what in _TEST_SOURCES.items()),
    ]
    taken: dict[str, list[str]] = {}
    for paper, what, is_used in uses:
        if paper and is_used:
            taken.setdefault(paper, []).append(what)
    return [(paper, listed(what)) for paper, what in taken.items()]


def _data(material: Material) -> Iterator[str]:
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
    if title := about.get("title"):
        yield f"The data set was '{title}'."
    if is_pooled:
        norms = ", corrected for what the training participants showed on those tasks" * _has_test(material)
        yield f"Each participant's features were the means over their trials{norms}."
    for one in about.get("exclude", []):
        who = " on ".join(f"{key} {one[key]}" for key in ("participant", "task") if one[key])
        yield f"We excluded {who}" + (f" ({one['reason']})." if one["reason"] else ".")
    if count := len(material.metrics["left_out"]):
        yield f"We left out {count:,} trial{'s' * (count > 1)} whose recording failed gazeload's checks."
    if about.get("corrects_drift"):
        yield "Vertical drift was corrected from the gaze and the shape of the text, without the labels."
    if about.get("corrects_offsets"):
        yield "Each trial's vertical offset was corrected from the shape of the text, without the labels."
    if offsets := len(about.get("offset", [])):
        yield f"Fixations were corrected by {offsets} vertical offset{'s' * (offsets > 1)}."


def _features(material: Material) -> Iterator[str]:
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
        yield f"{groups.total():,} features were {origin}, in the groups {sizes}{relative}."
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
        yield f"Each trial was read as a series of fixations on words{encoded}."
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


def _validation(material: Material) -> Iterator[str]:
    study, folds = material.study, len(material.tables["folds"]) // material.study["repeats"]
    unit = _UNITS.get(study["scheme"], f"unit of the scheme '{study['scheme']}'")
    held_out = (
        f"each {unit} was left out alone"
        if study["folds"] is None
        else f"each {unit} was held out in one of them"
        + ", stratified by label" * ("ladder" in material.metrics)
    )
    neither = ", with training on rows that shared neither" * (study["scheme"] == "participant-task")
    repeats = f" Scores are means over {study['repeats']} random groupings." * (study["repeats"] > 1)
    yield (
        f"We used nested cross-validation with {folds} outer folds: {held_out}{neither} (seed "
        f"{study['seed']}).{repeats}"
    )


def _search(material: Material) -> Iterator[str]:
    counts = material.tables["trials"].groupby(["repeat", "fold"])["trial"].nunique()
    families = _families(material)
    if families == ["paper"]:
        yield (
            "In each fold, the published undersampling ensemble was fitted on the training rows, with "
            "nothing tuned."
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
        "inner folds of the "
        f"training rows, from which alone the {learned} were learned."
    )
    if "class" in material.tables["trials"]:
        yield "Each class had such a search against all others, and their scores were scaled to add up to 1."
    if material.kind.marks_rows and (rule := material.study["search"]["threshold"]):
        yield f"The threshold was {_THRESHOLDS.get(rule, f'fixed at {rule}')}."


def _scoring(material: Material) -> Iterator[str]:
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
    if test := metrics.get("permutation"):
        yield (
            f"A permutation test with {len(test['null_scores'])} shuffled studies gave p = "
            f"{test['p_value']:.3f}."
        )


def _test(material: Material) -> Iterator[str]:
    if not _has_test(material):
        return
    found = material.metrics["evidence"]
    yield (
        "Whether gaze tells anything more was tested on all rows, without the model, by the generalised "
        "covariance measure: the label and each gaze feature were regressed on "
        f"{listed(found['adjusted_for'] or ['a constant'])}, and their residuals were correlated. The null "
        f"distribution came from flipping the residuals' signs for whole {found['cluster_unit']}, and the "
        "p-values of groups and measures were adjusted by Westfall and Young's method."
    )
    yield found["sentence"]


def _has_test(material: Material) -> bool:
    return material.metrics["evidence"] is not None


def _explanations(material: Material) -> Iterator[str]:
    metrics = material.metrics
    exactness = "exact" if metrics["shapley_is_exact"] else "sampled"
    of_what = "loss and of the score" if "gain" in material.tables["importance"] else "score"
    yield (
        f"The model's use of the feature groups was measured by {exactness} group Shapley values of the "
        f"held-out {of_what}."
    )
    if moved := len(material.inputs["as_time"]) * material.inputs["tabular"]:
        yield f"There, {moved} features that tell reading time or mostly count fixations were the group time."
    if material.shap:
        yield (
            f"Interventional SHAP values were computed for {metrics['shap_rows']:,} held-out scores, against "
            "typical training rows, and rescaled through the model's calibration."
        )
    libraries = material.about.get("libraries", {})
    if used := [
        f"{name} {libraries[name]}"
        for name in ("gazeload", "scikit-learn", "optuna", "tensorflow")
        if name in libraries
    ]:
        yield f"The software was {listed(used)}."


def _families(material: Material) -> list[str]:
    """The published ensemble has no trials."""
    final = [recipe["model"] for recipe in material.study["final"].values()]
    return list(dict.fromkeys([*material.tables["trials"]["model"].dropna(), *final]))
