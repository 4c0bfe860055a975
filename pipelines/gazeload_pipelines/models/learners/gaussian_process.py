"""Gaussian process regression with a sum of kernels (Rasmussen and Williams 2006, chapters 4 and 5).

There is a kernel for reading time, for the code and for each group of gaze features. The kernels' weights
maximise the marginal likelihood under the priors below, which docs/methods.md lists.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.extmath import randomized_svd

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.models.block_ridge import ColumnBlock, block_ridge
from gazeload_pipelines.models.credit import along_orders, gaps, stretched
from gazeload_pipelines.models.learners.learner import UNGROUPED, Grouping, Learner, LearnerFiles, Stored
from gazeload_pipelines.models.normal_scores import commonest_units

# The blocks with a meaning of their own. Any other is a group of gaze features.
TIME, CODE, CODE_VECTORS, IDENTITY = " time", " code", " code vectors", " identity"
# The share of the labels' variance that each is expected to explain before any label is seen.
_SHARES = {TIME: 0.015, CODE: 0.002, CODE_VECTORS: 0.03, IDENTITY: 0.1}
_ALL_GAZE, _GAZE_GROUP, _LIKE_CODE, _CURVED = 0.04, 0.0003, 0.2, 0.003
_WIDEST_BLOCK = 300
_LEAST_DEVIATION = 0.3
_SUFFIX = ".json"


@dataclass(frozen=True)
class _Bumps:
    """A Gaussian bump around each of some training rows. `scales` sets how fast it falls, by column."""

    columns: Ints
    scales: Floats
    centres: Floats

    def of(self, X: Floats) -> Floats:
        return self._at(X[:, self.columns])

    def credit(self, heights: Floats, X: Floats, references: Floats) -> Floats:
        own = (one[:, self.columns] for one in (X, references))
        return along_orders(lambda mixed: self._at(mixed) @ heights, *own)

    def _at(self, own_columns: Floats) -> Floats:
        return rbf_kernel(own_columns * self.scales, self.centres, gamma=1.0)


@dataclass(frozen=True)
class _Term:
    """Some inputs of the regression, as `inputs @ mixing`. `mixing` turns coefficients back into theirs."""

    inputs: Floats
    mixing: Floats
    share: float
    size: float
    is_linear: bool = False
    is_gaze: bool = False


class GaussianProcessLearner(Learner):
    """A sum of a linear part, bumps, and an effect for each known unit. `blocks` names each column's block.

    A binary label is regressed as a number, which the calibration then bends into a probability.
    `leeway` is how far the blocks' weights may stray from what is expected, as a logarithm.
    """

    def __init__(
        self, blocks: Sequence[str] = (), binary: bool = True, leeway: float = 0.5, seed: int = 0
    ) -> None:
        self.blocks = blocks
        self.binary = binary
        self.leeway = leeway
        self.seed = seed

    def fit(self, X: Floats, y: Floats, grouping: Grouping = UNGROUPED) -> Self:
        blocks = np.array(self.blocks)
        scales = 1 / X.std(axis=0).clip(_LEAST_DEVIATION)
        linear = {name: np.flatnonzero(blocks == name) for name in dict.fromkeys(self.blocks)}
        self.identities_ = linear.pop(IDENTITY, np.empty(0, dtype=int))
        bumps = list(self._bumps(X, scales, linear, grouping.code_is_new))
        terms = [
            *(self._linear_term(X[:, at], scales[at], _SHARES.get(name)) for name, at in linear.items()),
            *(_bump_term(one, X, share) for one, share in bumps),
        ]
        # The units that will be new soak up what is peculiar to them, or features would be used to recall it.
        new_units = [pd.Index(commonest_units(pd.Series(one))).get_indexer(one) for one in grouping.new_units]
        units = [*X[:, self.identities_].T.astype(int), *new_units]
        parts = iter(_regressed(terms, units, (y - y.mean()) / y.std(), self.leeway))
        # For a binary label, this makes the output near to log-odds.
        unit = 1 / y.std() if self.binary else y.std()
        self.slopes_ = np.zeros(X.shape[1])
        for at in linear.values():
            self.slopes_[at] = unit * next(parts)
        self.bumps_ = [(one, unit * next(parts)) for one, _ in bumps]
        self.effects_ = [np.r_[unit * next(parts), 0] for _ in self.identities_]
        self.intercept_ = 0.0
        self.intercept_ = float((0 if self.binary else y.mean()) - self._smooth_part(X).mean())
        return self

    def _linear_term(self, X: Floats, scales: Floats, share: float | None) -> _Term:
        mixing = np.diag(scales) if len(scales) <= _WIDEST_BLOCK else self._main_directions(X, scales)
        return _Term(X, mixing, share or _GAZE_GROUP, len(scales), is_linear=True, is_gaze=share is None)

    def _main_directions(self, X: Floats, scales: Floats) -> Floats:
        centred = (X - X.mean(axis=0)) * scales
        return scales[:, None] * randomized_svd(centred, _WIDEST_BLOCK, n_iter=2, random_state=self.seed)[2].T

    def _bumps(
        self, X: Floats, scales: Floats, linear: dict[str, Ints], code_is_new: bool
    ) -> Iterator[tuple[_Bumps, float]]:
        """Wide ones bend time and code together. Narrow ones recall known code by its features."""
        wide, narrow = ((TIME, CODE), 0.5, 40, _CURVED), ((CODE,), 3, 200, _LIKE_CODE)
        for names, steepness, most, share in [wide] if code_is_new else [wide, narrow]:
            if parts := [linear[name] for name in names if name in linear]:
                columns = np.concatenate(parts)
                weights = np.concatenate([np.full(len(at), steepness / len(at) / len(parts)) for at in parts])
                scaled = scales[columns] * np.sqrt(weights)
                rows = np.random.default_rng(self.seed).permutation(np.unique(X[:, columns], axis=0))
                yield _Bumps(columns, scaled, rows[:most] * scaled), share

    def _smooth_part(self, X: Floats) -> Floats:
        return sum((one.of(X) @ heights for one, heights in self.bumps_), X @ self.slopes_ + self.intercept_)

    def score_samples(self, X: Floats) -> Floats:
        known = (one[X[:, at].astype(int)] for at, one in zip(self.identities_, self.effects_, strict=True))
        total = sum(known, self._smooth_part(X))
        return expit(total) if self.binary else total

    def credit(self, X: Floats, references: Floats) -> Floats:
        credit = gaps(X, references) * self.slopes_
        for one, heights in self.bumps_:
            credit[..., one.columns] += one.credit(heights, X, references)
        for at, effects in zip(self.identities_, self.effects_, strict=True):
            credit[..., at] = gaps(effects[X[:, at].astype(int)], effects[references[:, at].astype(int)])
        return stretched(credit, gaps(self.score_samples(X), self.score_samples(references)))

    def tried_columns(self, width: int) -> int:
        return sum(len(one.columns) for one, _ in self.bumps_)

    def save(self, files: LearnerFiles) -> Stored:
        learned = {
            "binary": self.binary,
            "intercept": self.intercept_,
            "slopes": self.slopes_,
            "bumps": [[*vars(one).values(), heights] for one, heights in self.bumps_],
            "identities": self.identities_,
            "effects": self.effects_,
        }
        content = json.dumps(learned, default=np.ndarray.tolist).encode()
        return {"members": [files.write(0, _SUFFIX, content, np.arange(len(self.slopes_)))]}

    @classmethod
    def wrote(cls, stored: Stored) -> bool:
        return any(entry["file"].endswith(_SUFFIX) for entry in stored["members"])

    @classmethod
    def load(cls, stored: Stored, files: LearnerFiles) -> Self:
        learned = json.loads(files.read(stored["members"][0]))
        learner = cls(binary=learned["binary"])
        learner.intercept_, learner.slopes_ = learned["intercept"], np.array(learned["slopes"])
        learner.bumps_ = [(_Bumps(*map(np.array, one)), np.array(last)) for *one, last in learned["bumps"]]
        learner.identities_ = np.array(learned["identities"], dtype=int)
        learner.effects_ = list(map(np.array, learned["effects"]))
        return learner


def _bump_term(bumps: _Bumps, X: Floats, share: float) -> _Term:
    """Nystroem's features, whose products are the Gaussian kernel."""
    strengths, directions = np.linalg.eigh(rbf_kernel(bumps.centres, gamma=1.0))
    kept = strengths > 1e-6
    return _Term(bumps.of(X), directions[:, kept] / np.sqrt(strengths[kept]), share, 1)


def _regressed(terms: list[_Term], units: list[Ints], y: Floats, leeway: float) -> list[Floats]:
    """The coefficients of each term's inputs, and then the effects of each kind of unit."""
    dense = np.hstack(
        [np.empty((len(y), 0)), *((one.inputs - one.inputs.mean(axis=0)) @ one.mixing for one in terms)]
    )
    flags = sparse.hstack([sparse.csr_array((len(y), 0)), *map(_flags, units)], format="csr")
    across = flags.T @ dense
    gram = np.block([[dense.T @ dense, across.T], [across, (flags.T @ flags).toarray()]])
    widths = [*(one.mixing.shape[1] for one in terms), *(one.max() + 1 for one in units)]
    places = np.split(np.arange(len(gram)), np.cumsum(widths)[:-1])
    blocks = [ColumnBlock(at, one.share, one.size) for at, one in zip(places, terms, strict=False)]
    if gaze := [block for block, one in zip(blocks, terms, strict=True) if one.is_gaze]:
        together = np.concatenate([block.columns for block in gaze])
        blocks.append(ColumnBlock(together, _ALL_GAZE, sum(block.size for block in gaze)))
    blocks += [ColumnBlock(at, _SHARES[IDENTITY], 1) for at in places[len(terms) :]]
    straight = [column for at, one in zip(places, terms, strict=False) if one.is_linear for column in at]
    found = block_ridge(gram, np.r_[y @ dense, flags.T @ y], len(y), blocks, leeway, straight)
    mixed = [one.mixing @ found[at] for at, one in zip(places, terms, strict=False)]
    return mixed + [found[at] for at in places[len(terms) :]]


def _flags(codes: Ints) -> sparse.csr_array:
    rows = np.flatnonzero(codes >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), codes.max() + 1))
