"""The built-in measures, a module per group and one for reading. Importing one registers its measures."""
