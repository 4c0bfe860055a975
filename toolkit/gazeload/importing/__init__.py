"""From exports, code and labels to a study."""
