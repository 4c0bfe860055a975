"""A study's areas of interest: those of areas.csv, and the constructs of its code."""

from collections.abc import Mapping

import pandas as pd

from gazeload.study.derived import joined
from gazeload.study.file_matching import in_same_files
from gazeload.study.folder import Study
from gazeload.study.sources import Place, Source
from gazeload_base.findings import warn
from gazeload_base.wording import some
from gazeload_features.core.areas import measurable
from gazeload_features.core.levels import AREA
from gazeload_features.syntax.analysis import construct_areas


def study_areas(study: Study, sources: Mapping[Place, Source]) -> pd.DataFrame | None:
    """Every range that the fixations can measure. Those of areas.csv are `given`, and keep their names."""
    if (fixations := study.fixations) is None or "line" not in fixations:
        return None
    given = None
    if study.areas is not None:
        named = in_same_files(study.areas, fixations)
        given = measurable(named, fixations).assign(given=True)
        if lost := list(named.loc[named.index.difference(given.index), AREA].unique()):
            message = f"The area {some(lost)} is a part of a line, but the fixations have no columns there."
            warn("areas", f"{message} It is not measured.", "Add the columns, or give it whole lines.")
    taken = set() if study.areas is None else set(study.areas[AREA].str.casefold())
    derived = joined(
        *(
            construct_areas(source.text, source.language)
            .loc[lambda table: ~table[AREA].isin(taken)]
            .assign(task=task, given=False, **{"file": file} if "file" in fixations else {})
            for (task, file), source in sources.items()
        )
    )
    return joined(given, None if derived is None else measurable(derived, fixations))
