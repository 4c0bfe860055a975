"""Make a model of each family and a store, from simulated data. Run this once when a format is added:

python tests/helpers/stored_formats.py tests/fixtures/format-N
"""

import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import pandas as pd

import gazeload
from final_models import final_model_and_scores
from gazeload import Search, Target, Validation
from gazeload_pipelines.families.family_registry import FAMILIES
from simulated_words import OTHERS, tiny_encoder, word_study

FAMILY_NAMES = list(dict.fromkeys(family.name for family in FAMILIES.values()))


def small_study():
    """Make a study in which the code alone tells something: tasks differ in code, and two in labels."""
    tables = word_study(participants=6, tasks=4)
    tables["sources"]["text"] += [f"\n{f'{word} ' * 30}" for word in OTHERS[:4]]
    trials = tables["trials"]
    trials["understood"] = trials["task"].map({"t0": 0, "t1": 1}).fillna(trials["understood"]).astype(int)
    return tables


def train_family(family, tables, encoder):
    """Train a model of this family, and return it with the scores that training gives its rows."""
    target = "rating" if family == "ridge" else "understood"
    return final_model_and_scores(tables, target, search=Search(models=family, trials=1, encoders=encoder))


def write_models():
    tables = small_study()
    scores = {}
    for name, table in tables.items():
        table.to_csv(f"words/{name}.csv", index=False)
    encoder = tiny_encoder(Path("encoder"))
    for family in FAMILY_NAMES:
        model, scores[family] = train_family(family, tables, encoder)
        model.save(f"models/{family}")
        manifest = Path(f"models/{family}/manifest.json")
        manifest.write_text(manifest.read_text().replace(str(encoder.resolve()), "simulated/encoder"))
    pd.DataFrame(scores).to_csv("models/scores.csv", index=False)


def write_class_models():
    """Write models of the targets with named classes, and of a whole participant."""
    study = gazeload.simulate("people", participants=9, tasks=2)
    # Two readers lack a task, so that the models keep norms that matter.
    with (study / "study.toml").open("a") as file:
        for reader in ("P01", "P02"):
            file.write(f'\n[[exclude]]\nparticipant = "{reader}"\ntask = "T02"\nreason = "A test."\n')
    levels = ["low", "medium", "high"]
    sheet = pd.DataFrame({"participant": [f"P0{n}" for n in range(1, 10)], "skill": levels * 3})
    sheet.to_csv(study / "participants.csv", index=False)
    for name, target in {"nominal": Target("skill"), "ordered": Target("skill", order=levels)}.items():
        with tempfile.TemporaryDirectory() as store:
            options = {"validation": Validation(folds=3), "search": Search(trials=1), "jobs": 1}
            model = gazeload.tune(study, target, store=store, **options).model
        model.save(f"class-models/{name}")
        model.predict(study).to_csv(f"class-models/{name}.csv", index=False)


def write_store():
    study = gazeload.simulate("study", participants=3, tasks=1)
    options = {"search": Search(models="lasso", trials=2), "register": "demand", "store": "store", "jobs": 1}
    gazeload.tune(study, "demanding", **options).model.predict(study).to_csv("scores.csv", index=False)
    with closing(sqlite3.connect("store/mlflow.db")) as database:
        dump = "\n".join(database.iterdump()).replace(Path.cwd().as_uri(), "file:///simulated")
    Path("store/mlflow.db").unlink()
    with closing(sqlite3.connect("store/mlflow.db")) as database:
        database.executescript(dump)


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as cache, chdir(scratch):
        os.environ["GAZELOAD_CACHE"] = cache
        for folder in ("words", "encoder"):
            Path(folder).mkdir()
        write_models()
        write_class_models()
        write_store()
        shutil.make_archive(str(archive), "xztar")
