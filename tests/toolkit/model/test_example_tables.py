"""The made-up rows that a model offers as an example of its input."""

import shutil

import pandas as pd

from final_models import final_model


def test_a_model_of_another_pupil_unit_scores_its_own_example(simulated):
    study = shutil.copytree(simulated, "study")
    samples = pd.read_csv("study/samples.csv")
    samples.assign(pupil=1000 * samples["pupil"]).to_csv("study/samples.csv", index=False)
    model = final_model(study, "demanding")
    tables = {name: pd.DataFrame(rows) for name, rows in model.trained.example_tables.items()}
    assert tables["samples"]["pupil"].min() > 1000
    assert model.predict(tables)["score"].notna().all()
