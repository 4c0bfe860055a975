"""The terms that a page explains, in a fold at its end."""

import html
import re

# For each term: how it is written in a page's text, and what it means.
_TERMS = {
    "AUC": (
        r"AUC",
        "is the chance that a positive case scores above a negative one: 0.5 is guessing, 1 perfect.",
    ),
    "Spearman correlation": (
        r"Spearman",
        "is how well scores and labels rank alike: 0 is not at all, 1 fully.",
    ),
    "A 95% interval": (r"95% interval", "has the values that fit the data. Brackets hold such intervals."),
    "p": (r"(?-i:\bp\b)", "is how often chance alone would give such a result. Below 0.05 counts as shown."),
    "An adjusted p": (r"adjusted p\b|Holm", "also allows for the number of things that were tested."),
    "Not shown": (r"not shown", "means that the data can't tell it from chance, and not that it is absent."),
    "A sign-flip test": (
        r"sign-flip",
        "sets the result against copies of the data in which any link is broken.",
    ),
    "Log-odds": (r"log-odds", "measure an effect on a yes or no: 1 turns a chance of 50% into 73%."),
    "Label SDs": (r"label SDs", "are standard deviations of the label."),
    "A feature": (r"\bfeatures?\b", "is one number or category that describes a case."),
    "A fragment": (r"\bfragments?\b", "is a few lines that belong together, such as a loop."),
    "Held-out": (r"held[- ]out", "scores come from a model that was trained without those cases."),
    "A fold": (r"\bfolds?\b", "is one round of training on a part of the data and scoring the rest."),
    "A baseline": (r"\bbaselines\b", "is a simple rival that knows less than the model."),
    "The feature groups": (
        r"\bscanpath\b|\bsaccade\b(?! length)",
        "are fixation (how long the eyes rest), saccade (their jumps), pupil (its size), scanpath (the route "
        "through the lines) and cluster (where fixations bunch up).",
    ),
    "Precision": (r"\bprecision\b", "is the share of the predicted positives that are positive."),
    "Recall": (r"\brecall\b", "is the share of the positives that are found."),
    "Specificity": (r"specificity", "is the share of the negatives that are left alone."),
    "F1": (r"\bF1\b", "joins precision and recall into one figure from 0 to 1."),
    "Average precision": (
        r"average precision",
        "is the precision over all thresholds. Guessing gets the share of positives.",
    ),
    "Accuracy": (r"\baccuracy\b", "is the share of right decisions. Balanced, it weighs each class alike."),
    "The Brier score": (r"Brier", "is the mean squared error of the predicted chances. Lower is better."),
    "MAE": (r"\bMAE\b", "is the mean size of the errors. Lower is better."),
    "RMSE": (r"\bRMSE\b", "is like MAE, but weighs large errors more."),
    "R2": (r"\bR2\b", "is the share of the label's variance that is explained. Guessing the mean gets 0."),
    "A ROC curve": (r"\bROC\b", "shows the hits against the false alarms, as the threshold moves."),
    "Calibration": (r"\bcalibrated\b", "is good if 7 of 10 cases with a score of 0.7 are positive."),
    "Loss": (r"(log|held-out|inner) loss", "is the error that training tries to make small."),
    "A Shapley share": (
        r"Shapley",
        "is a group's part in all that moves the scores. The shares add up to 1.",
    ),
    "The impurity share": (r"impurity", "is how much the trees' splits rely on a group, in training."),
    "A SHAP value": (r"(?-i:SHAP)", "is what one feature adds to one score, or takes from it."),
    "Undersampling": (r"undersampl", "leaves out cases of the commoner class, until both are equally many."),
    "Optuna": (r"Optuna", "is the library that tries models and settings. Each try is also called a trial."),
    "A permutation test": (r"permutation test", "repeats the study with shuffled labels."),
}
# The methods text is written for experts.
_UNREAD = re.compile(
    r'<(script|style|defs|title)\b.*?</\1>|<details class="fold" id="methods">.*?</details>|<[^>]*>',
    re.DOTALL,
)


def with_terms_explained(page: str) -> str:
    """End a page with the definitions of the terms that it uses.

    Users' text is escaped by now, so it can't pass for the page's end.
    """
    # Long tables repeat their words, and would take most of the time.
    pieces = dict.fromkeys(_UNREAD.sub("\n", page).split("\n"))
    text = html.unescape(" ".join(pieces))
    terms = [term for term, (pattern, _) in _TERMS.items() if re.search(pattern, text, re.IGNORECASE)]
    if not terms:
        return page
    items = "".join(f"<li>{_definition(term)}</li>" for term in terms)
    fold = f'<details class="fold" id="terms"><summary><h2>Terms</h2></summary><ul>{items}</ul></details>'
    return page.replace("</body>", f"{fold}\n</body>")


def _definition(term: str) -> str:
    _, meaning = _TERMS[term]
    return f"<dfn>{term}</dfn> {html.escape(meaning, quote=False)}"
