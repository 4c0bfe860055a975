"""The figures of a search: its progress, which settings mattered, and the pupil windows that it tried."""

import json
from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gazeload.reports.page import Picture
from gazeload.reports.plotting import BLUE, RED, name_rows, picture
from gazeload.reports.report_data import ReportData
from gazeload.tables.tunable_features import WINDOW_END, WINDOW_START

_MOST_SETTINGS = 10
_SETTING_TITLES = {
    "model": "the family",
    "select": "selecting features",
    "k_features": "the number of features",
    "undersample": "undersampling",
}


def search_figures(data: ReportData) -> dict[str, Picture]:
    """Draw each figure that the run's search has the data for."""
    figures = {}
    if data.has_search:
        text = "The best inner loss so far, by trial of each search."
        figures["search"] = picture(partial(_draw_progress, data), 5.4, 3, text, data.subject)
    if "setting_importance" in data.tables:
        shares = data.tables["setting_importance"].set_index("setting")["importance"]
        shares = shares.head(_MOST_SETTINGS).rename(_setting_title)
        values = ", ".join(f"{name} {share:.2f}" for name, share in shares.items())
        text = f"How much each setting mattered: {values}."
        height = 0.9 + 0.3 * len(shares)
        figures["setting_importance"] = picture(
            partial(_draw_importance, shares), 5.4, height, text, data.subject
        )
    if "feature_trials" in data.tables:
        trials = data.tables["feature_trials"]
        trials = trials[trials["group"] == "pupil"]
        text = (
            "Each pupil window that was tried, from its start to its end, at the height of its inner score."
        )
        if len(trials):
            figures["pupil_window"] = picture(
                partial(_draw_pupil_windows, data, trials), 5.4, 3.6, text, data.subject
            )
    return figures


def _draw_progress(data: ReportData, figure: Figure) -> None:
    """Draw the best inner loss after each search trial: in each fold, and on all rows."""
    axes = figure.subplots()
    trials = data.tables["trials"].dropna(subset="inner_loss")
    if "class" in trials:
        # Each class has a search of its own, and the commonest stands for them.
        commonest = data.kind.classes[int(data.kind.best_guess(data.labels)) - 1]
        trials = trials[trials["class"] == commonest]
        axes.set_title(f"'{commonest[:28]}' against the other classes", y=0, loc="right", fontsize=9)
    for position, (_, in_fold) in enumerate(trials.groupby(["repeat", "fold"])):
        axes.step(
            in_fold["trial"] + 1,
            in_fold["inner_loss"].cummin(),
            ".-",
            where="post",
            color="0.75",
            linewidth=0.8,
            markersize=2,
            label="best so far in a fold" if position == 0 else None,
        )
    final = trials[trials["fold"].isna()]
    numbers, losses = final["trial"] + 1, final["inner_loss"]
    axes.step(numbers, losses.cummin(), where="post", color=BLUE, label="best so far on all rows")
    axes.plot(numbers, losses, "o", color=BLUE, markersize=4, label="a trial on all rows")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Optuna trial", ylabel=f"inner {data.kind.loss_title}")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)


def _setting_title(name: str) -> str:
    if name in _SETTING_TITLES:
        return _SETTING_TITLES[name]
    model_family, _, setting = name.partition(".")
    return f"{model_family}: {setting.rpartition('__')[2]}"


def _draw_importance(shares: pd.Series, figure: Figure) -> None:
    axes = figure.subplots()
    axes.barh(range(len(shares)), shares, 0.6, color=BLUE)
    name_rows(axes, list(shares.index))
    axes.set_xlabel("importance in the search, as a share")


def _draw_pupil_windows(data: ReportData, trials: pd.DataFrame, figure: Figure) -> None:
    """Draw each tried window as a line, at the height of its gain over its search's first window."""
    ends = [WINDOW_START, WINDOW_END]
    changes = [json.loads(settings) for settings in trials["settings"]]
    windows = pd.DataFrame(changes, index=trials.index, columns=ends).astype(float)
    windows = windows.fillna(data.initial_feature_settings[ends].astype(float))
    first_loss = trials.groupby(["repeat", "fold"], dropna=False)["inner_loss"].transform("first")
    gains = 100 * (1 - trials["inner_loss"] / first_loss)
    is_on_all_rows = trials["fold"].isna()
    is_chosen = is_on_all_rows & (windows == data.final_feature_settings[ends]).all(axis=1)

    axes = figure.subplots()
    for is_drawn, colour, width, label in (
        (~is_on_all_rows, "0.8", 0.6, "tried in a fold"),
        (is_on_all_rows, BLUE, 1.3, "tried on all rows"),
        (is_chosen, RED, 3.5, "the final model's"),
    ):
        starts, stops = windows[is_drawn].to_numpy().T
        axes.hlines(gains[is_drawn].to_numpy(), starts, stops, colour, linewidth=width, label=label)
    axes.axhline(0, color="0.4", linewidth=0.8, linestyle=":")
    axes.set_xlabel("pupil window, in ms after a fixation's onset")
    axes.set_ylabel(f"inner {data.kind.loss_title},\n% below the given window's")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, handlelength=1.2, columnspacing=1)
