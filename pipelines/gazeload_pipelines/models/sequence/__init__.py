"""The gaze-and-code sequence model of Alakmeh et al. (FSE 2024). Only `network` imports TensorFlow."""
