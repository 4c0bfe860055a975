"""The figures and the table of what a search varied: the models' settings, and the features' own."""

import json
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from gazeload.io.display import Table
from gazeload.reports.page import Picture
from gazeload.reports.plotting import BLUE, RED, name_rows, picture
from gazeload.reports.report_data import ReportData
from gazeload.tables.tunable_features import WINDOW_END, WINDOW_START

_SHOWN_SETTINGS = 10
_SETTINGS = {
    "model": "the family",
    "select": "selecting features",
    "k_features": "the number of features",
    "undersample": "undersampling",
}


def search_figures(material: ReportData) -> dict[str, Picture]:
    figures, trials = {}, material.tables.get("feature_trials")
    if (table := material.tables.get("setting_importance")) is not None:
        shares = table.set_index("setting")["importance"].head(_SHOWN_SETTINGS).rename(_setting_title)
        listed = ", ".join(f"{name} {share:.2f}" for name, share in shares.items())
        text = f"How much each setting mattered: {listed}."
        figures["setting_importance"] = picture(
            partial(_importance, shares), 5.4, 0.9 + 0.3 * len(shares), text
        )
    if trials is not None and len(own := trials[trials["group"] == "pupil"]):
        text = (
            "Each pupil window that was tried, from its start to its end, at the height of its inner score."
        )
        figures["pupil_window"] = picture(partial(_windows, material, own), 5.4, 3.6, text)
    return figures


def feature_settings_table(material: ReportData) -> Table | None:
    """Each setting that was tuned: as given, as the final model has it, and what the folds chose."""
    if (trials := material.tables.get("feature_trials")) is None:
        return None
    given, final = (
        pd.json_normalize(material.study[name]).iloc[0] for name in ("given_features", "features")
    )
    folds = pd.DataFrame(list(map(json.loads, material.tables["folds"]["feature_settings"])))
    rows = []
    for name in dict.fromkeys(name for settings in trials["settings"] for name in json.loads(settings)):
        chosen = folds.reindex(columns=[name])[name].fillna(given[name])
        ends = " to ".join(f"{one:g}" for one in sorted({chosen.min(), chosen.max()}))
        changed = f"{(chosen != given[name]).sum()} of {len(chosen)}"
        rows.append((name, f"{given[name]:g}", f"{final[name]:g}", ends, changed))
    table = pd.DataFrame(rows, columns=["setting", "given", "final model", "folds", "changed in"])
    return Table(table, table) if rows else None


def _setting_title(name: str) -> str:
    family, _, setting = name.partition(".")
    return _SETTINGS.get(name) or f"{family}: {setting.rpartition('__')[2]}"


def _importance(shares: pd.Series, figure: Figure) -> None:
    axes = figure.subplots()
    axes.barh(range(len(shares)), shares, 0.6, color=BLUE)
    name_rows(axes, list(shares.index))
    axes.set_xlabel("importance in the search, as a share")


def _windows(material: ReportData, trials: pd.DataFrame, figure: Figure) -> None:
    axes, given = figure.subplots(), pd.json_normalize(material.study["given_features"]).iloc[0]
    windows = pd.DataFrame(
        list(map(json.loads, trials["settings"])), trials.index, [WINDOW_START, WINDOW_END]
    )
    windows = windows.astype(float).fillna(given[list(windows)].astype(float))
    first = trials.groupby(["repeat", "fold"], dropna=False)["inner_loss"].transform("first")
    windows.insert(0, "gain", 100 * (1 - trials["inner_loss"] / first))
    is_final, final = trials["fold"].isna(), pd.json_normalize(material.study["features"]).iloc[0]
    is_kept = is_final & (windows[[WINDOW_START, WINDOW_END]] == final[[WINDOW_START, WINDOW_END]]).all(
        axis=1
    )
    for rows, colour, width, label in (
        (~is_final, "0.8", 0.6, "tried in a fold"),
        (is_final, BLUE, 1.3, "tried on all rows"),
        (is_kept, RED, 3.5, "the final model's"),
    ):
        gains, starts, ends = windows[rows].to_numpy().T
        axes.hlines(gains, starts, ends, colour, linewidth=width, label=label)
    axes.axhline(0, color="0.4", linewidth=0.8, linestyle=":")
    axes.set_xlabel("pupil window, in ms after a fixation's onset")
    axes.set_ylabel(f"inner {material.kind.loss_title},\n% below the given window's")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, handlelength=1.2, columnspacing=1)
