"""What a tuning study was given, from which its model, its facts and its files are made."""

import hashlib
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.files.writing import write_json, write_table
from gazeload.modelling.model.background import Background
from gazeload.modelling.model.familiar import Familiar
from gazeload.modelling.model.model import Model, libraries_of
from gazeload.modelling.model.needs import needed_inputs
from gazeload.modelling.model.study_memory import Extraction
from gazeload.modelling.target import Target
from gazeload.modelling.training import TrainingTable
from gazeload.reporting.material import read_material, write_material
from gazeload.reporting.report import write_report
from gazeload.study.config import Settings
from gazeload.study.folder import Study
from gazeload.study.unseen import unseen_lines
from gazeload.tuning.record import write_record
from gazeload.tuning.storing import FinishedStudy
from gazeload_pipelines.search.choice import Tuned
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.validation.evaluation import Evaluation
from gazeload_pipelines.validation.plan import Plan


@dataclass(frozen=True)
class TuningTask:
    """`study` is None for a bare table."""

    target: Target
    training: TrainingTable
    study: Study | None
    settings: Settings | None
    plan: Plan
    search: Search

    @cached_property
    def unseen(self) -> pd.DataFrame:
        return unseen_lines(self.study)

    def model(self, final: Tuned) -> Model:
        training, study, plan = self.training, self.study, self.plan
        extraction = Extraction.of(study, study.config.feature_settings(self.settings)) if study else None
        familiar = Familiar.of(training.gaze_features(), study)
        background = Background.of(plan.data, plan.validation.seed)
        return Model(self.target, training.inputs, final.predictor, extraction, familiar, background)

    def finished(self, key: str, final: Tuned, evaluation: Evaluation) -> FinishedStudy:
        training, study, plan, model = self.training, self.study, self.plan, self.model(final)
        encoders = list(training.inputs.encoders)
        facts = {
            "target": self.target.name,
            "kind": training.kind.name,
            "level": model.level,
            **asdict(plan.validation),
            "rows": len(plan.data),
            "participants": plan.data.keys["participant"].nunique(),
            "tasks": plan.data.keys["task"].nunique(),
            "unseen_lines": len(self.unseen),
            "encoders": encoders,
            "simulated": bool(study and study.config.simulated),
            "data_fingerprint": training.fingerprint(),
            "folds_fingerprint": plan.fingerprint(),
            "labels_fingerprint": hashlib.sha256(plan.data.labels.tobytes()).hexdigest()[:16],
            "inputs": needed_inputs(training.inputs, study is None or model.level in study.ready_made),
            "journal": key,
            "cut": self.target.cut,
            "positive": self.target.positive,
            "search": asdict(self.search) | {"encoders": encoders},
            "features": study and study.config.feature_settings(self.settings).model_dump(),
            "final": {f"recipe_{rank}": recipe for rank, recipe in enumerate(final.recipes, 1)},
        }
        return FinishedStudy(key, facts, evaluation, model, partial(self._write, evaluation, model))

    def _write(self, evaluation: Evaluation, model: Model, metrics: dict[str, Any], folder: Path) -> None:
        for name in ("predictions", "importance", "folds", "trials"):
            write_table(getattr(evaluation, name), folder / f"{name}.csv")
        write_table(self.unseen, folder / "unseen.csv")
        write_json(metrics, folder / "metrics.json")
        write_record(self.training, self.plan, self.search, evaluation, folder)
        write_material(self.study, self.target.name, model.level, libraries_of(model), folder)
        write_report(read_material(folder), folder)
