"""A trained model together with all it needs to go from raw fixations to scores."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from gazeload.io.display import notebook_html
from gazeload.io.staging import check_folder_destination, staged_folder
from gazeload.io.table_reading import PathArg
from gazeload.model.scoring import ScoringOptions, score_rows
from gazeload.model.trained import Trained
from gazeload.model.word_attribution import attribute_words
from gazeload.study.folder import DataArg
from gazeload.tables.target import Target
from gazeload_base.errors import InputError, argument
from gazeload_pipelines.data.dataset import POSITION

if TYPE_CHECKING:
    import shap


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained model, with all that it needs to go from raw fixations to scores.

    You get one from `tune`, `load_model` or `Model.load`.

    Attributes:
        target: The `Target` that it predicts.
        level: What it scores: "line", "fragment", "trial" or "participant".
        trained: What gazeload keeps inside the model. It is not part of the public API.

    Examples:
        >>> # `result` is from the example of `tune`.
        >>> result.model.save("model")
        >>> gazeload.Model.load("model")
        Model(target='demanding', level='fragment')
    """

    trained: Trained

    @property
    def target(self) -> Target:
        return self.trained.target

    @property
    def level(self) -> str:
        return self.trained.inputs.level

    def __repr__(self) -> str:
        return f"Model(target={self.target.name!r}, level={self.level!r})"

    def _repr_html_(self) -> str:
        inputs = self.trained.inputs
        group_sizes = Counter(inputs.groups.values()) if inputs.tabular else {}
        return notebook_html(
            f"A model of the {self.target.kind} target '{self.target.name}' for each {self.level}",
            f"It needs {self.trained.needs}.",
            {"Feature groups": pd.DataFrame(group_sizes.items(), columns=["group", "features"])},
        )

    def predict(
        self,
        data: DataArg,
        *,
        pupil_cleaned: bool | None = None,
        contributions: bool = False,
        shap: bool = False,
        despite_errors: bool = False,
        whole_trials: bool = False,
    ) -> pd.DataFrame:
        """Score each line, fragment, trial or participant of the data.

        Args:
            data: A study (its folder, or a dict of its tables), a table of fixations, or a feature table.
            pupil_cleaned: Whether the samples' pupil sizes are cleaned already. By default, the study's own
                study.toml says so, or else the training study's.
            contributions: Whether to add the column `base`, and a `contribution__<group>` for each feature
                group. Together they add up to the score.
            shap: Whether to add `base`, and a `shap__<feature>` for each feature. These too add up to the
                score.
            despite_errors: Whether to score a trial in which `check` finds an error, and a row whose features
                are missing or in another unit. By default, such rows have no score, and say why.
            whole_trials: Whether you vouch that a feature table has all the rows of its trials, and all the
                trials of its participants. By default, a row that needs those has a score only if the table
                shows it.

        Returns:
            A table with each row's key, `score` and `predicted` label. A feature table's rows keep their
            order and their index, and the rows of a study or of fixations are sorted by key. For a nominal
            target, `score` is that of the predicted class, and each class has its own in `score__<class>`.
            Where a score may be off or is withheld, the column `warning` says why. `attrs` has all
            `warnings` and `notes`.
        """
        options = ScoringOptions(pupil_cleaned, contributions, shap, despite_errors, whole_trials)
        return score_rows(self.trained, data, options).aligned_with(data)

    def shap(self, data: DataArg) -> "shap.Explanation":
        """Explain the scores of new data by their features, for the plots of the `shap` package.

        Args:
            data: What `predict` takes.

        Returns:
            A `shap.Explanation` with all rows of `predict`. A nominal target has an output for each class.
        """
        scored = score_rows(self.trained, data, ScoringOptions(shap=True, despite_errors=True))
        if scored.table["score"].isna().any():
            raise InputError(f"Not every row has a score to explain. {' '.join(scored.warnings)}")
        assert scored.shap is not None
        return scored.shap.explanation()

    def explain(
        self, data: DataArg, *, participant: str | None = None, task: str | None = None
    ) -> pd.DataFrame:
        """Tell what each word adds to the score of one trial. This needs a sequence model that reads the
        gaze.

        Args:
            data: A study, or a table of fixations.
            participant: The trial's participant, where the data hold several.
            task: The trial's task, where the data hold several.

        Returns:
            A row for each word of the code, with its place, its `fixations` and their `duration_ms`. Its
            `attribution` is the trial's score less the score without those fixations.
        """
        ensemble = self.trained.ensemble
        reads_gaze = any(POSITION in model.encoder.series for model in ensemble.models)
        if not reads_gaze:
            raise InputError(
                "Only a sequence model that reads the gaze can explain words. Tune with "
                f"{argument('Search.models', 'sequence')}, or have this model's scores explained by their "
                f"features, with {argument('shap')} in `predict`."
            )
        rows = self.trained.row_reader.read(data, only_trial=(participant, task))
        features = self.trained.inputs.features(rows.table)
        return attribute_words(ensemble, features, rows.sequences[0])

    def save(self, folder: PathArg) -> None:
        """Write the model as plain data, which later releases can load.

        Args:
            folder: A folder that does not exist yet.
        """
        folder = Path(folder)
        if folder.exists():
            raise InputError(f"{folder} exists already, and is not overwritten. Name a new folder.")
        check_folder_destination(folder)
        with staged_folder(folder) as scratch:
            self.trained.write(scratch)

    @classmethod
    def load(cls, folder: PathArg) -> "Model":
        """Read a model that `save` wrote.

        Args:
            folder: The folder that was given to `save`.
        """
        return cls(Trained.read(Path(folder)))
