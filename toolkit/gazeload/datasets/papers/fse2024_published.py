"""Table 3 of Alakmeh, Reich, Jäger and Fritz (FSE 2024): AUC and its standard error."""

# The outer folds of each scheme.
FOLDS = {"participant": 4, "task": 7}
PUBLISHED = {
    ("comprehension", "participant"): {
        "fritz": (0.522, 0.006),
        "al-madi": (0.597, 0.041),
        "harada": (0.596, 0.022),
        "sequence": (0.746, 0.021),
        "sequence-fixations": (0.746, 0.031),
        "sequence-code": (0.742, 0.064),
    },
    ("comprehension", "task"): {
        "fritz": (0.515, 0.025),
        "al-madi": (0.549, 0.014),
        "harada": (0.595, 0.066),
        "sequence": (0.675, 0.050),
        "sequence-fixations": (0.616, 0.040),
        "sequence-code": (0.513, 0.061),
    },
    ("difficulty", "participant"): {
        "fritz": (0.487, 0.097),
        "al-madi": (0.539, 0.049),
        "harada": (0.699, 0.019),
        "sequence": (0.739, 0.026),
        "sequence-fixations": (0.690, 0.090),
        "sequence-code": (0.663, 0.042),
    },
    ("difficulty", "task"): {
        "fritz": (0.461, 0.028),
        "al-madi": (0.521, 0.096),
        "harada": (0.632, 0.115),
        "sequence": (0.743, 0.058),
        "sequence-fixations": (0.730, 0.040),
        "sequence-code": (0.449, 0.023),
    },
}
# In the same order: * is better than chance, and † is worse than the best model.
_MARKS = [
    ["*†", "†", "*†", "*", "*", "*"],
    ["†", "*†", "*†", "*", "*", "†"],
    ["†", "†", "*", "*", "*", "*"],
    ["†", "†", "*", "*", "*", "†"],
]
PUBLISHED_MARKS = {
    setting: dict(zip(models, marks, strict=True))
    for (setting, models), marks in zip(PUBLISHED.items(), _MARKS, strict=True)
}
