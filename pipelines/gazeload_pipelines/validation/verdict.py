"""Whether a result is real: the model beats each simple baseline, and gaze adds to all of them together."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import stats

from gazeload_base.arrays import Floats, ratio
from gazeload_base.metric_titles import metric_title
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.identities import label_units
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.baselines.baseline_registry import (
    CHANCE,
    CONTEXT,
    READING_TIME,
    WITH_GAZE,
    registered_baselines,
    tested_baselines,
)
from gazeload_pipelines.validation.baselines.context import GAZE_STEP
from gazeload_pipelines.validation.bootstrap import Bootstrap

_POWER = 0.8
_BEATS, _NOT_SHOWN, _WORSE = "beats", "is not shown to beat", "is worse than"


def gain_of_gaze(
    data: Dataset, bootstrap: Bootstrap, without: list[Predictions], with_gaze: list[Predictions]
) -> dict[str, Any]:
    """The share of the context's held-out loss that gaze takes away, and the least that could be shown.

    In simulated studies, the loss finds a true gain more often than a ranking does, and errs no more often.
    """
    before, after = (
        np.mean([data.kind.losses(data.labels, given.scores) for given in repeats], axis=0)
        for repeats in (without, with_gaze)
    )
    draws = bootstrap.draws(lambda weights: {"": ratio(weights @ (before - after), weights @ before)})[""]
    gain = bootstrap.estimate(draws)
    return {
        "difference": asdict(gain),
        "measure": f"share of {data.kind.loss_title} removed",
        "beaten": gain.low > 0,
        "detectable": _detectable(data, bootstrap, draws, float(before.mean())),
    }


def _detectable(data: Dataset, bootstrap: Bootstrap, draws: Floats, loss: float) -> float:
    """The gain that four in five such studies would show, if it came from one known feature.

    The observed error is near 0 where gaze got no weight. A true gain of g nats a label has a variance of 2g.
    """
    errors = stats.t.ppf([0.975, _POWER], bootstrap.units - 1).sum()
    unit, units = label_units(data.keys, data.labels)
    information = (errors / (1 - GAZE_STEP / 2)) ** 2 / (2 * units[unit].nunique())
    return float(
        min(1, max(data.kind.share_of_loss(information, loss), errors * bootstrap.spread(draws).std()))
    )


def ladder(metric: str, baselines: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """The scores from chance up to context with gaze. Each rung knows all that those below it know."""
    rungs = {name: baselines[name] for name in (CHANCE, READING_TIME, CONTEXT) if name in baselines}
    rungs[WITH_GAZE] = baselines[CONTEXT]["with_gaze"]
    return [
        {"rung": name, "title": one["title"], "value": one[metric]}
        | dict(zip(("low", "high"), one["intervals"][metric], strict=True))
        for name, one in rungs.items()
    ]


def verdict(data: Dataset, score: float, baselines: dict[str, dict[str, Any]]) -> str:
    metric = data.kind.verdict_metric
    simple = [one for name, one in tested_baselines(baselines).items() if name != CONTEXT]
    claims = [
        f"{claim} {', '.join(named[:-1])}{joint * (len(named) > 1)}{named[-1]}"
        for claim, joint in ((_BEATS, " and "), (_NOT_SHOWN, " or "), (_WORSE, " and "))
        if (named := [f"{one['phrase']} ({one[metric]:z.2f})" for one in simple if _outcome(one) == claim])
    ]
    said = ", and ".join(claims).replace(", and is", ", but is", claims[0].startswith(_BEATS))
    lacking = [one for one in registered_baselines() if one.name not in baselines]
    caveat = "".join(f"; {one.title} is not in the table, so was not tested" for one in lacking)
    return (
        f"{'Yes' if all(one['beaten'] for one in baselines.values()) else 'No'}: the model "
        f"({metric_title(metric)} {score:z.2f}) {said}{caveat}. {_of_gaze(data, baselines[CONTEXT])}"
    )


def _outcome(baseline: dict[str, Any]) -> str:
    return _BEATS if baseline["beaten"] else _WORSE if baseline["difference"]["high"] < 0 else _NOT_SHOWN


def _of_gaze(data: Dataset, context: dict[str, Any]) -> str:
    metric, gain = data.kind.verdict_metric, context["difference"]
    claim = _outcome(context)
    limit = f" This study could have shown a gain of about {context['detectable']:.0%} or more."
    return (
        f"Context with gaze ({metric_title(metric)} {context['with_gaze'][metric]:z.2f}) {claim} context "
        f"alone ({context[metric]:z.2f}): its gain in {data.kind.loss_title} is {gain['value']:z.1%} "
        f"[{gain['low']:z.1%}, {gain['high']:z.1%}].{'' if context['beaten'] else limit}"
    )
