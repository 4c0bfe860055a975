"""What makes a study the same one as before: its data and settings, and apart from those its code."""

from dataclasses import asdict, replace

from gazeload.io.cache import described, key_of, library_versions, own_code, without_addresses
from gazeload.tables.features import recording_digest
from gazeload.tables.target import Target
from gazeload.tables.training_table import TrainingTable
from gazeload_features.core.recording import Recording
from gazeload_pipelines.search.options import Search, families_for
from gazeload_pipelines.validation.baselines.baseline_registry import registered_baselines
from gazeload_pipelines.validation.plan import Plan


def study_key(target: Target, training: TrainingTable, plan: Plan, search: Search) -> str:
    """Digest the data and the settings. The budget is left out, so that a longer search carries on."""
    unbudgeted = asdict(search) | {"trials": None, "seconds": None}
    gaze = training.remeasuring and training.remeasuring.gaze
    return key_of(
        training.fingerprint(),
        plan.fingerprint(),
        repr([replace(target, kind=training.kind.name), training.inputs, plan.validation, unbudgeted]),
        without_addresses(
            repr([(one.name, one.estimator, one.space) for one in families_for(search, plan.data)])
        ),
        gaze
        and [
            recording_digest(Recording(gaze.fixations, gaze.samples, gaze.code)),
            gaze.settings.model_dump(),
        ],
    )


def code_key(plan: Plan, search: Search) -> str:
    families = families_for(search, plan.data)
    return key_of(
        [described(family.estimator) for family in families],
        described(plan.scheme),
        [described(part) for one in registered_baselines() for part in (one, *vars(one).values())],
        own_code(),
        library_versions(name for family in families for name in family.libraries),
    )
