"""A stored model declares the columns that it returns."""

from pathlib import Path

import mlflow.models
import pandas as pd
import pytest

from final_models import final_model
from gazeload import Search
from gazeload.tracking.mlflow_models import write_mlflow_model
from support import feature_table

TABLE = feature_table(tasks=2)
SIZES = TABLE["pupil__size__mean"]
CLASSES = pd.qcut(SIZES + TABLE["hard"], 3, labels=["skim", "read", "study"]).astype(str)
PLAIN = pd.DataFrame({"size": SIZES, "outcome": SIZES + TABLE["saccade__amplitude__mean"]})
TYPES = {"f": "double", "i": "long", "O": "string"}


@pytest.mark.parametrize(
    "table",
    [
        TABLE.rename(columns={"hard": "outcome"}),
        TABLE.drop(columns="hard").assign(outcome=CLASSES),
        PLAIN,
    ],
    ids=["binary lines", "classes", "numbers in a plain table"],
)
def test_the_output_schema_has_the_columns_of_the_scores(table):
    model = final_model(table, "outcome", search=Search(models=["lasso"], trials=1))
    write_mlflow_model(model, Path("model"))
    schema = mlflow.models.Model.load("model").get_output_schema()
    scores = model.predict(table)
    declared = [(column.name, column.type.name) for column in schema if column.required]
    assert declared == [(name, TYPES[dtype.kind]) for name, dtype in scores.dtypes.items()]
