import numpy as np
import pandas as pd
import pytest

from gazeload_features.core.extraction import extract
from gazeload_features.core.recording import Recording
from support import fixations


def test_rereading_and_leaving_the_code_stay_within_their_trial():
    table = fixations(
        [1, None, None, 1, 2, None], [99, 50, 50, 900, 9, 50], word=["a", None, None, "a", "a", None]
    )
    later = fixations([None, 1], word=[None, "a"], participant="q")
    first, second = extract(Recording(pd.concat([table, later])), "trial").to_dict("records")
    assert first["fixation__log_word_duration__mean"] == pytest.approx(np.log(100))
    assert first["scanpath__refixation__mean"] == pytest.approx(1 / 3)
    assert (first["scanpath__departure__sum"], first["scanpath__off_code_count__sum"]) == (2, 3)
    assert second["scanpath__refixation__mean"] == second["scanpath__off_code_count__sum"] == 0
