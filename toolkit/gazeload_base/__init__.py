"""What all of gazeload's packages share: errors, findings and array types. It knows nothing of gaze."""
