import sys
from types import SimpleNamespace

import pytest

import gazeload
from final_models import without_samples
from gazeload.io.plugins import load_plugin, loaded_plugins
from support import QUICK, restored_registries

PLUGIN = """
import gazeload


@gazeload.measure(group="mine", inputs=["duration_ms"])
def cubed(gaze):
    return gaze["duration_ms"] ** 3
"""


@pytest.fixture(scope="session")
def needy(simulated, store, tmp_path_factory):
    """A registered model with a measure of the user's, whose `plugin` is not loaded any more."""
    folder = tmp_path_factory.mktemp("plugin")
    plugin = folder / "lab_measures.py"
    plugin.write_text(PLUGIN)
    study = without_samples(simulated, folder / "study")
    with restored_registries(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", list(sys.path))
        load_plugin(plugin)
        gazeload.tune(study, "understood", register="needy", store=store, **QUICK)
    del sys.modules[loaded_plugins.pop().__name__]
    return SimpleNamespace(name="needy", plugin=plugin)
