"""Codes for no answer, such as -99, in the target, the covariates and the features of a user's table."""

from collections.abc import Iterator

import pandas as pd

from gazeload.modelling.target import Target
from gazeload.study.folder import Study
from gazeload.study.label_values import (
    as_written,
    placeholder_findings,
    placeholders_among,
    placeholders_in_words,
    without_values,
)
from gazeload_base.errors import argument
from gazeload_base.findings import Finding, heed

_FEATURE_CODES = (-99_999, -9999, -999, -99, -88, -77, -66, -9, -1, 999, 9999, 99_999)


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
        as_missing = argument("Target.missing", as_written(odd))
        as_valid = argument("Target.valid", as_written(odd))
        flags = f"If it is, give {as_missing}, and if it is a true value, {as_valid}."
        heed(placeholder_findings(cells, name, valid, flags, study is not None))
    return cells


def feature_code_findings(features: pd.DataFrame, target: Target) -> Iterator[Finding]:
    """Find the codes among a user's features. `missing` does not settle these, as new tables have them too.

    Among hundreds of features, some count will happen to end at 88, and some difference at -1. So only a
    -99 or the like counts by itself, and a -1 or a 999 where it recurs.
    """
    for name, cells in features.select_dtypes("number").items():
        counts = cells[cells.isin(_FEATURE_CODES)].value_counts()
        suspects = counts.index[(counts > 1) | (counts.index < -1)]
        # A measure that gazeload computes may well be -1, and is never a code.
        suspects = suspects.difference([*target.valid, *([-1] if "__" in str(name) else [])])
        if len(suspects) and (codes := [code for code in placeholders_among(cells) if code in suspects]):
            valid = argument("Target.valid", as_written(codes))
            remedy = f"If it is, empty those cells. If it is a true value, give {valid}."
            yield Finding("error", "odd_labels", placeholders_in_words(cells, str(name), codes), remedy)
