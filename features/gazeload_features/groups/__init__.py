"""The built-in measures, one module per group. Importing a module registers its measures."""
