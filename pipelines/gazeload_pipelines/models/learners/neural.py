"""The learner that trains the gaze-and-code network."""

import io
import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np

from gazeload_base.arrays import Floats, derive_seed
from gazeload_pipelines.data.series import Cells
from gazeload_pipelines.models.learners.learner import UNGROUPED, Grouping, Learner, LearnerFiles, Stored
from gazeload_pipelines.models.sequence.architecture import Architecture
from gazeload_pipelines.models.sequence.network_training import Network, fit_network


class NetworkLearner(Learner):
    """The mean of `networks_`, one for each stopping split. `series` names the first columns of its rows."""

    libraries = ("tensorflow", "tensorflow-cpu", "keras", "torch", "transformers")

    def __init__(self, architecture: Any = None, series: Sequence[str] = (), seed: int = 0) -> None:
        self.architecture = architecture
        self.series = series
        self.seed = seed

    def fit(self, X: Cells, y: Floats, grouping: Grouping = UNGROUPED) -> Self:
        self.networks_ = [
            fit_network(self.architecture, list(self.series), X, y, split, derive_seed(self.seed, number))
            for number, split in enumerate(grouping.stopping())
        ]
        self.n_features_in_ = X.shape[1]
        return self

    def score_samples(self, X: Cells) -> Floats:
        return np.mean([network.predict(X) for network in self.networks_], axis=0)

    def save(self, files: LearnerFiles) -> Stored:
        columns, contents = np.arange(self.n_features_in_), enumerate(map(_to_bytes, self.networks_))
        return {"members": [files.write(number, ".npz", content, columns) for number, content in contents]}

    @classmethod
    def wrote(cls, stored: Stored) -> bool:
        return any(entry["file"].endswith(".npz") for entry in stored["members"])

    @classmethod
    def load(cls, stored: Stored, files: LearnerFiles) -> Self:
        learner = cls()
        learner.networks_ = [_from_bytes(files.read(entry)) for entry in stored["members"]]
        learner.n_features_in_ = len(stored["members"][0]["columns"])
        return learner


def _to_bytes(network: Network) -> bytes:
    """Plain arrays outlive Keras's own formats, and open without TensorFlow."""
    about = {"architecture": asdict(network.architecture), "series": network.series}
    scales: dict[str, Any] = {f"scale_{name}": scale for name, scale in network.scales.items()}
    np.savez(buffer := io.BytesIO(), *network.weights, about=json.dumps(about), **scales)
    return buffer.getvalue()


def _from_bytes(content: bytes) -> Network:
    arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
    about = json.loads(str(arrays["about"]))
    scales = {name.removeprefix("scale_"): one for name, one in arrays.items() if name.startswith("scale_")}
    weights = [arrays[f"arr_{index}"] for index in range(len(arrays) - len(scales) - 1)]
    return Network(Architecture(**about["architecture"]), about["series"], scales, weights)
