"""Tables 3 and 4 of Abbad-Andaloussi, Sorg and Weber (ICPC 2022), for printing beside our own figures."""

SCORES = ("f1", "recall", "accuracy", "precision")
GROUPS = ("fixation", "saccade", "pupil", "scanpath", "cluster")

# (level, labels, scheme): Table 3 in the order of SCORES, then Table 4 in the order of GROUPS.
PUBLISHED = {
    ("fragment", "initial", "participant"): (
        (0.8498, 0.8547, 0.8516, 0.8625),
        (0.118, 0.653, 0.147, 0.076, 0.006),
    ),
    ("fragment", "initial", "task"): ((0.8079, 0.8086, 0.8421, 0.8529), (0.093, 0.680, 0.159, 0.062, 0.007)),
    ("fragment", "initial", "participant-task"): (
        (0.7978, 0.8284, 0.8416, 0.8115),
        (0.110, 0.655, 0.164, 0.064, 0.007),
    ),
    ("fragment", "revised", "participant"): (
        (0.8565, 0.8425, 0.8624, 0.8861),
        (0.082, 0.702, 0.151, 0.059, 0.005),
    ),
    ("fragment", "revised", "task"): ((0.8146, 0.8026, 0.8447, 0.8582), (0.094, 0.700, 0.141, 0.055, 0.010)),
    ("fragment", "revised", "participant-task"): (
        (0.8114, 0.8432, 0.8556, 0.8221),
        (0.092, 0.694, 0.147, 0.062, 0.006),
    ),
    ("line", "initial", "participant"): (
        (0.6751, 0.6736, 0.6994, 0.7123),
        (0.102, 0.134, 0.587, 0.174, 0.003),
    ),
    ("line", "initial", "task"): ((0.6517, 0.6598, 0.6792, 0.6894), (0.126, 0.151, 0.524, 0.198, 0.002)),
    ("line", "initial", "participant-task"): (
        (0.6474, 0.7073, 0.7080, 0.6951),
        (0.132, 0.157, 0.547, 0.158, 0.006),
    ),
    ("line", "revised", "participant"): (
        (0.6857, 0.6901, 0.7075, 0.7178),
        (0.155, 0.126, 0.539, 0.176, 0.004),
    ),
    ("line", "revised", "task"): ((0.6722, 0.6743, 0.7030, 0.7160), (0.162, 0.135, 0.563, 0.135, 0.004)),
    ("line", "revised", "participant-task"): (
        (0.6596, 0.7335, 0.7148, 0.6896),
        (0.167, 0.115, 0.553, 0.158, 0.007),
    ),
}
