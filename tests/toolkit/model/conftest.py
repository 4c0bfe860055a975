import pandas as pd
import pytest

from final_models import final_model, without_samples
from support import feature_table


@pytest.fixture(scope="session")
def gaze_study(simulated, tmp_path_factory):
    """The simulated study without its samples, in which every other participant is an `expert`."""
    folder = without_samples(simulated, tmp_path_factory.mktemp("gaze") / "study")
    sheet = pd.DataFrame({"participant": [f"P0{number}" for number in range(1, 7)], "expert": [0, 1] * 3})
    sheet.to_csv(folder / "participants.csv", index=False)
    return folder


@pytest.fixture(scope="session")
def participant_model(gaze_study):
    return final_model(gaze_study, "expert")


@pytest.fixture(scope="session")
def table_model():
    """The model of a user's own table of lines, which says nothing of its trials."""
    return final_model(feature_table(), "hard")
