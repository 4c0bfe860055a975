"""The built-in measures, by subject. Importing a module registers its measures."""
