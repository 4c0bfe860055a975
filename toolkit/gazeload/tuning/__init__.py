"""The main job: tuning a model under nested validation, and comparing such studies."""

from gazeload_base.moved import classes_of

# Pickles of gazeload 0.1 look for TuneResult here.
__getattr__ = classes_of(f"{__name__}.result")
