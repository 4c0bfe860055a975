"""One decision tree of a model as a table, so that it can be shown."""

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from gazeload_pipelines.models.predictor import Predictor


def tree_nodes(predictor: Predictor) -> pd.DataFrame | None:
    """The first member's nodes, where that is a single tree. The root comes first, and -1 is no child.

    Rows whose `feature` is at most the `threshold` go on to `left`. `positive` is a node's share of positive
    rows.
    """
    part = predictor.components[0]
    members = getattr(part.learner, "members_", [])
    if not members or not isinstance(members[0].estimator, DecisionTreeClassifier):
        return None
    tree, names = members[0].estimator.tree_, part.encoder.get_feature_names_out()[part.selected]
    is_split = tree.children_left >= 0
    return pd.DataFrame(
        {
            "feature": np.where(is_split, names[members[0].columns][tree.feature.clip(0)], ""),
            "threshold": np.where(is_split, tree.threshold, np.nan),
            "left": tree.children_left,
            "right": tree.children_right,
            "rows": tree.n_node_samples,
            "positive": tree.value[:, 0, -1],
        }
    )
