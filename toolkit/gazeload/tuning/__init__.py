"""The main job: tuning a model under nested validation, and comparing such studies."""
