"""The page of `predict`: the highest scores with their reasons, and then every score."""

import textwrap
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gazeload.analysis.treatment import study_facts
from gazeload.io.display import Table
from gazeload.model.scoring import ScoredRows
from gazeload.reports.listings import has_listing, listings, score_table, unit_name
from gazeload.reports.page import Picture, render
from gazeload.reports.plotting import COLOURS, name_rows, picture, write_values
from gazeload.reports.reasons import CONTRIBUTION, MeasureParts, Reasons
from gazeload.reports.treatment_text import treatment_of
from gazeload.study.code import lines_of_row
from gazeload.study.config import EXCLUSION_NOTE
from gazeload.tables.feature_titles import with_plain_names
from gazeload_base.wording import counted, listed, some
from gazeload_features.core.levels import PARTICIPANT, ROW, TRIAL_KEYS, measured_level
from gazeload_pipelines.explain.feature_shap import SHAP_PREFIX, most_explained_rows, shap_values
from gazeload_pipelines.targets.nominal import Nominal

_HIGHEST_SCORES = 5
_MOST_CHARACTERS = 70
# Unless all are asked for, no more rows than this are explained, so that the page takes seconds.
_MOST_EXPLAINED_ROWS = 1000
_MOST_DRAWN_GROUPS = 6
_OTHER_GROUPS = "other groups"


def scores_page(scored: ScoredRows, reference: str) -> str:
    """Make the page. `reference` names the model."""
    level, study = scored.model.level, scored.rows.study
    subject = scored.model.target.name
    if study and study.config.simulated:
        subject += " (simulated)"
    training_row_count = training_readers = None
    if scored.in_training is not None:
        training_row_count = int(scored.in_training.sum())
        if level != ROW:
            training_readers = some(scored.table.loc[scored.in_training, PARTICIPANT].unique())
    return render(
        "scores.html",
        reference=reference,
        subject=subject,
        target=scored.model.target,
        answer=_answer(scored),
        treatment=treatment_of(study_facts(study, measured_level(level))) if study else None,
        warnings=[with_plain_names(warning) for warning in scored.warnings],
        notes=[with_plain_names(note) for note in scored.notes if not note.startswith(EXCLUSION_NOTE)],
        rows=len(scored.table),
        trained_on=training_row_count,
        readers=training_readers,
        is_plain=level == ROW,
        is_pooled=_is_code(level),
        is_binary=scored.kind.marks_rows,
        has_reasons=scored.model.background is not None,
        **_exhibits(scored, subject),
    )


def _is_code(level: str) -> bool:
    return level in ("line", "fragment")


def _exhibits(scored: ScoredRows, subject: str) -> dict[str, Any]:
    """Make the figure, the tables and the listings, with the places that the tables' rows link to."""
    level, kind = scored.model.level, scored.kind
    scores = scored.with_scores
    scores = scores.loc[:, ~scores.columns.str.startswith(SHAP_PREFIX)]
    exhibits: dict[str, Any] = {
        "figures": {},
        "tables": {},
        "listings": None,
        "places": (),
        "every_place": (),
    }
    if scores.empty:
        return exhibits

    all_keys = list(scores.columns[: scores.columns.get_loc("score")])
    keys = [key for key in all_keys if key != PARTICIPANT or not _is_code(level)]
    ranked = scores.groupby(keys)["score"].agg(score="mean", readers="size")
    ranked["rows"] = scores.index.to_series().groupby([scores[key] for key in keys]).agg(list)
    ranked = ranked.sort_values("score", ascending=False, kind="stable").reset_index()
    highest = ranked.head(_HIGHEST_SCORES)
    reasons = _reasons(scored, ranked["rows"])
    exhibits["figures"]["highest"] = _highest_picture(highest, keys, reasons, subject)
    exhibits["tables"]["highest"] = _highest_table(highest, keys, reasons, scored)

    threshold = {} if scored.threshold is None else {"threshold": scored.threshold}
    is_listed = has_listing(level, kind)
    if is_listed:
        predicted = kind.encode_labels(scores["predicted"])
        decisions = scores.loc[:, :"score"].assign(predicted=predicted, **threshold)
        exhibits["listings"] = listings(decisions, level, scored.lines, reasons=reasons)
        exhibits["places"] = _places(highest[keys])
    # Beside a listing, the reasons are one link away.
    every_score = score_table(scores.assign(**threshold), kind, None if is_listed else reasons)
    exhibits["tables"]["every_score"] = every_score
    if is_listed:
        exhibits["every_place"] = _places(scores[all_keys].head(len(every_score.cells)))
    return exhibits


def _places(keys: pd.DataFrame) -> list[dict[str, str]]:
    """Give the view of the listing that shows each row."""
    places = []
    for row in keys.to_dict("records"):
        place = {key: row.pop(key) for key in reversed(TRIAL_KEYS) if key in row}
        if row:
            place["unit"] = unit_name(row)
        places.append(place)
    return places


def _reasons(scored: ScoredRows, rows_by_rank: pd.Series) -> Reasons | None:
    """Explain the rows that score highest, or use the explanations of all rows that were asked for."""
    model, features = scored.model, scored.features
    if model.background is None:
        return None
    contributions = None
    if any(name.startswith(CONTRIBUTION) for name in scored.table):
        contributions = scored.table.filter(regex=f"^(base$|{CONTRIBUTION})")
    if model.inputs.series:
        # Such a model has no SHAP values, and is slow to score again and again.
        if contributions is None:
            rows = rows_by_rank.head(_HIGHEST_SCORES).explode().tolist()
            contributions = model.background.contributions(model.ensemble, features.iloc[rows]).set_axis(rows)
        return Reasons(None, contributions)

    shap = scored.shap
    if shap is None:
        most_rows = min(_MOST_EXPLAINED_ROWS, most_explained_rows(model.ensemble, features.shape[1]))
        is_explained = rows_by_rank.map(len).cumsum() <= most_rows
        is_explained.iloc[:_HIGHEST_SCORES] = True
        rows = rows_by_rank[is_explained].explode().tolist()
        shap = shap_values(model.ensemble, features.iloc[rows], model.background.rows, model.kind.outputs)
    return Reasons(MeasureParts(shap, scored.measures, model.inputs.all_groups(), features), contributions)


def _answer(scored: ScoredRows) -> str:
    """Sum up the scores in a sentence."""
    scores, level = scored.with_scores, scored.model.level
    if scores.empty:
        return f"No {level} got a score."
    rows = counted(len(scores), level)
    if level not in (PARTICIPANT, ROW):
        rows += f" of {counted(scores[PARTICIPANT].nunique(), PARTICIPANT)}"
    if scored.kind.marks_rows:
        return f"The model predicts yes for {scores['predicted'].astype(int).sum():,} of {rows}."
    if scored.kind.classes:
        counts = scores["predicted"].value_counts()
        classes = listed(f"'{name}' for {count:,}" for name, count in counts.items())
        return f"Of {rows}, the model predicts {classes}."
    return f"The scores of {rows} go from {scores['score'].min():.2f} to {scores['score'].max():.2f}."


def _highest_table(
    highest: pd.DataFrame, keys: list[str], reasons: Reasons | None, scored: ScoredRows
) -> Table:
    """Tabulate the highest scores. Lines and fragments are pooled over their readers, and show their code."""
    cells = highest[keys].astype(str).assign(score=highest["score"].map("{:.2f}".format))
    if _is_code(scored.model.level):
        cells["readers"] = highest["readers"].astype(str)
        if len(scored.lines):
            cells["code"] = [_short_code(row, scored) for row in highest[keys].to_dict("records")]
    elif isinstance(scored.kind, Nominal):
        cells["decision"] = [scored.table.loc[rows[0], "predicted"] for rows in highest["rows"]]
    if reasons:
        cells["why"] = highest["rows"].map(reasons.in_words)
    return Table(highest.drop(columns="rows"), cells)


def _short_code(row: dict[str, Any], scored: ScoredRows) -> str:
    texts = lines_of_row(row, scored.lines, scored.model.level)["text"].str.strip()
    return textwrap.shorten(" ".join(texts), _MOST_CHARACTERS, placeholder=" ...")


def _highest_picture(
    highest: pd.DataFrame, keys: list[str], reasons: Reasons | None, subject: str
) -> Picture:
    """Draw each of the highest scores, with the parts that the groups add to a typical case's."""
    names = [" / ".join(filter(None, row)) for row in highest[keys].astype(str).to_numpy()]
    explained = [reasons.of(rows) if reasons else None for rows in highest["rows"]]
    bases = np.array([reason["base"] if reason else np.nan for reason in explained])
    by_group = [{name: part for name, part, _ in reason["groups"]} if reason else {} for reason in explained]
    parts = pd.DataFrame(by_group).fillna(0)
    parts = parts[parts.abs().sum().sort_values(ascending=False, kind="stable").index]
    if parts.shape[1] > _MOST_DRAWN_GROUPS + 1:
        rest = parts.iloc[:, _MOST_DRAWN_GROUPS:].sum(axis=1)
        parts = parts.iloc[:, :_MOST_DRAWN_GROUPS].assign(**{_OTHER_GROUPS: rest})
    scores = ", ".join(f"{name} {score:.2f}" for name, score in zip(names, highest["score"], strict=True))
    text = f"The highest scores, with each feature group's part: {scores}."
    draw = partial(_draw_highest, names, highest["score"].to_numpy(), bases, parts)
    return picture(draw, 5.6, 1.4 + 0.42 * len(names), text, f"{subject}: the highest scores")


def _draw_highest(
    names: list[str], scores: np.ndarray, bases: np.ndarray, parts: pd.DataFrame, figure: Figure
) -> None:
    """Stack what raises a score to the right of its base, and what lowers it to the left."""
    axes = figure.subplots()
    axes.use_sticky_edges = False
    rows = np.arange(len(names))
    right, left = bases.copy(), bases.copy()
    for (group, values), colour in zip(parts.items(), cycle((*COLOURS[:-1], "0.7"))):
        starts = np.where(values > 0, right, left)
        # The legend would skip a label that starts with an underscore.
        axes.barh(rows, values, 0.6, left=starts, color=colour, edgecolor="w", label=f" {group[:16]}")
        right += values.clip(lower=0).to_numpy()
        left += values.clip(upper=0).to_numpy()
    axes.vlines(bases, rows - 0.45, rows + 0.45, "0.2", linewidth=1)
    axes.plot(scores, rows, "D", color="k", markeredgecolor="w", label=" score")
    name_rows(axes, names)
    write_values(axes, [f"{score:.2f}" for score in scores])
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel("score, built up from a typical case's" if parts.size else "score")
    figure.legend(loc="outside lower center", ncols=4, handlelength=1, columnspacing=1)
