"""What all of gazeload's packages share: errors, notices and array types. It knows nothing of gaze."""
