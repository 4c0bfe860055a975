"""Making a study from exports, code and labels. `assembly` has the steps, and `importer` writes it."""
