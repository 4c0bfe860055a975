"""Codes for no answer, such as -99, in the target and the covariates."""

import pandas as pd

from gazeload.modelling.target import Target
from gazeload.study.folder import Study
from gazeload.study.placeholders import placeholder_findings, placeholders_among, without_values
from gazeload_base.arguments import argument
from gazeload_base.policy import heed


def settled(cells: pd.Series, name: str, target: Target, study: Study | None) -> pd.Series:
    """The target or a covariate without its codes for no answer. One that the user has not settled stops."""
    missing, valid = list(target.missing), list(target.valid)
    if name != target.name:
        # A covariate may hold the target's code as a true value, such as an age of 77 among others near it.
        missing = [value for value in placeholders_among(cells) if value in missing]
    if study:
        missing += study.config.values_of(name).missing
        valid += study.config.values_of(name).valid
    cells = without_values(cells, missing)
    if odd := [value for value in placeholders_among(cells) if value not in valid]:
        as_missing, as_valid = (
            argument(f"Target.{one}", list(map(int, odd))) for one in ("missing", "valid")
        )
        flags = f"If it is, give {as_missing}, and if it is a true value, {as_valid}."
        heed(placeholder_findings(cells, name, valid, flags, study is not None))
    return cells
