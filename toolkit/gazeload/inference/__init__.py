"""Whether the gaze tells anything beyond time, the code, the reader and the covariates."""
