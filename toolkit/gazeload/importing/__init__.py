"""Making a study, in stages: `input_files`, `readers`, `recordings`, `stimuli` with `labels`, and `proof`."""
