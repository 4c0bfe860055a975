"""Upgrading the manifest of a stored model, one step for each earlier format.

No other code knows that there were earlier formats.
"""

from itertools import chain
from typing import Any

from gazeload.tables.given_tables import differing_settings
from gazeload_features.core.settings import FeatureSettings

Manifest = dict[str, Any]
# These settings turn off the steps of pupil cleaning that came with format 3.
PUPIL_BEFORE_FORMAT_3 = {"speed_mads": 0, "baseline_wait_ms": 0}


def upgrade_manifest(manifest: Manifest) -> None:
    """Bring a manifest to today's format, in place. The stored files stay as they are."""
    steps = (_from_format_1, _from_format_2, _from_format_3)
    for step in steps[manifest["format"] - 1 :]:
        step(manifest)


def _from_format_1(manifest: Manifest) -> None:
    """Add what format 1 lacked: classes, corrections of the gaze, and a record of the search."""
    for component in manifest["predictor"]["components"]:
        component.setdefault("of_class", None)
        component["encoder"].setdefault("series", [])
    study_memory = manifest["extraction"]
    if study_memory:
        study_memory.setdefault("derives", False)
        study_memory.setdefault("boxes", None)
        study_memory.setdefault("correction", None)
    for key in ("familiar", "background_groups", "search"):
        manifest.setdefault(key, None)


def _from_format_2(manifest: Manifest) -> None:
    """Add what format 2 lacked: the norms of tasks, and the settings that were chosen for the model.

    Of the chosen settings, only the tuned ones can be recovered.
    """
    training_ranges = manifest["familiar"]
    if training_ranges:
        training_ranges.setdefault("trials", [])
    manifest["task_norms"] = None

    study_memory = manifest["extraction"]
    if not study_memory:
        manifest["measuring"] = {"settings": None, "chosen": []}
        return
    study_memory.update(screen=None, executed=None)
    settings = study_memory["settings"]
    settings["pupil"].update(PUPIL_BEFORE_FORMAT_3)
    search = manifest["search"] or {}
    tuned_names = search.get("feature_settings", {})
    changed = differing_settings(FeatureSettings.model_validate(settings), FeatureSettings())
    chosen = [assignment for assignment in changed if assignment.partition("=")[0] in tuned_names]
    manifest["measuring"] = {"settings": settings, "chosen": chosen}


def _from_format_3(manifest: Manifest) -> None:
    """Add what format 3 lacked: the hashes of whole trials, the features' typical sizes, and pipelines."""
    training_ranges = manifest["familiar"]
    if training_ranges:
        training_ranges["typical_sizes"] = {}
    for component in manifest["predictor"]["components"]:
        _add_pipeline_steps(component)
    manifest["whole_marks"] = None


def _add_pipeline_steps(component: Manifest) -> None:
    """Infer a component's encoder, selector and ensemble from what format 3 kept of its members."""
    encoder = component["encoder"]
    columns = dict.fromkeys(chain(encoder["fills"], encoder["flagged"], encoder["categories"]))
    encoder_type = "normal-scores" if "knots" in encoder else "table"
    encoder.update(type=encoder_type, columns=list(columns), scales={})
    component.update(history=encoder["history"], selector=None)

    members = component["members"]
    if not members or members[0]["file"].endswith((".json", ".npz")):
        return
    first_member = members[0]
    if first_member.get("by_step"):
        component["by_step"] = True
    elif len(members) > 1 or first_member["votes"]:
        voting = "hard" if first_member["votes"] else "soft"
        component["undersampling"] = {"k_features": None, "voting": voting}
    else:
        selected = first_member["columns"]
        component["selector"] = {"type": "correlation", "params": {"k": len(selected)}, "columns": selected}
