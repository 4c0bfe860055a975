"""TensorFlow and Keras, set up for many small fits side by side."""

import os
from contextlib import suppress

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN is slower on matrices this small, and its rounding depends on the batch.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# Otherwise the first worker takes all of a GPU's memory.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")

import keras
import tensorflow as tf

from gazeload_base.errors import InputError

__all__ = ["keras", "tf"]

if keras.backend.backend() != "tensorflow":
    raise InputError("The sequence model needs Keras on TensorFlow. Set KERAS_BACKEND=tensorflow.")
# Folds run in parallel, not operations. A program that has used TensorFlow already keeps its own threads.
with suppress(RuntimeError):
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
