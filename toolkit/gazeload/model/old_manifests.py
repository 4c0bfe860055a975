"""One step for each earlier format of a stored model. No other code knows that there were any."""

from typing import Any

from gazeload.tables.given_tables import differing
from gazeload_features.core.settings import FeatureSettings

Manifest = dict[str, Any]
# The settings that turn off what the cleaning of the pupil did not do then.
PUPIL_BEFORE_FORMAT_3 = {"speed_mads": 0, "baseline_wait_ms": 0}


def upgraded_manifest(manifest: Manifest) -> Manifest:
    """The manifest in today's format. The stored files stay as they are."""
    for step in (_from_format_1, _from_format_2, _from_format_3)[manifest["format"] - 1 :]:
        manifest = step(manifest)
    return manifest


def _from_format_1(manifest: Manifest) -> Manifest:
    """It knew no classes, no corrections of the gaze, and not its own search."""
    for part in manifest["predictor"]["components"]:
        part.setdefault("of_class", None)
        part["encoder"].setdefault("series", [])
    if extraction := manifest["extraction"]:
        manifest["extraction"] = {"derives": False, "boxes": None, "correction": None} | extraction
    return {"familiar": None, "background_groups": None, "search": None} | manifest


def _from_format_2(manifest: Manifest) -> Manifest:
    """It had no norms of its tasks, and of the settings that were chosen for it kept only the tuned ones."""
    if familiar := manifest["familiar"]:
        manifest["familiar"] = {"trials": []} | familiar
    settings = manifest["extraction"] and manifest["extraction"]["settings"]
    if settings:
        manifest["extraction"] |= {"screen": None, "executed": None}
        settings["pupil"] |= PUPIL_BEFORE_FORMAT_3
    tuned = (manifest["search"] or {}).get("feature_settings", {})
    changed = differing(FeatureSettings.model_validate(settings), FeatureSettings()) if settings else []
    chosen = [one for one in changed if one.partition("=")[0] in tuned]
    return manifest | {"task_norms": None, "measuring": {"settings": settings, "chosen": chosen}}


def _from_format_3(manifest: Manifest) -> Manifest:
    """It did not know which trials are whole, nor its features' typical sizes, and it held no pipelines."""
    if familiar := manifest["familiar"]:
        manifest["familiar"] = familiar | {"typical_sizes": {}}
    for component in manifest["predictor"]["components"]:
        _with_pipeline_steps(component)
    return manifest | {"whole_marks": None}


def _with_pipeline_steps(component: Manifest) -> None:
    """Tell a component's encoder, selector and ensemble, of which only its members' columns were kept."""
    encoder, members = component["encoder"], component["members"]
    columns = dict.fromkeys([*encoder["fills"], *encoder["flagged"], *encoder["categories"]])
    encoder.update(type="normal-scores" if "knots" in encoder else "table", columns=list(columns), scales={})
    component.update(history=encoder["history"], selector=None)
    if not members or members[0]["file"].endswith((".json", ".npz")):
        return
    if members[0].get("by_step"):
        component["by_step"] = True
    elif len(members) > 1 or members[0]["votes"]:
        component["undersampling"] = {"k_features": None, "voting": "hard" if members[0]["votes"] else "soft"}
    else:
        selected = members[0]["columns"]
        component["selector"] = {"type": "correlation", "params": {"k": len(selected)}, "columns": selected}
