"""One decision tree of a model as a table, so that it can be shown."""

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from gazeload_pipelines.explain.attribution import members_of
from gazeload_pipelines.models.averaging import AveragingEnsemble


def tree_nodes(ensemble: AveragingEnsemble) -> pd.DataFrame | None:
    """The first member's nodes, where that is a single tree. The root comes first, and -1 is no child.

    Rows whose `feature` is at most the `threshold` go on to `left`. `positive` is a node's share of positive
    rows.
    """
    model = ensemble.models[0]
    member, columns = members_of(model.estimator, len(model.selected))[0]
    if not isinstance(member, DecisionTreeClassifier):
        return None
    tree = member.tree_
    names = model.encoder.get_feature_names_out()[model.selected][columns]
    is_split = tree.children_left >= 0
    return pd.DataFrame(
        {
            "feature": np.where(is_split, names[tree.feature.clip(0)], ""),
            "threshold": np.where(is_split, tree.threshold, np.nan),
            "left": tree.children_left,
            "right": tree.children_right,
            "rows": tree.n_node_samples,
            "positive": tree.value[:, 0, -1],
        }
    )
