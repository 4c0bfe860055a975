"""The one place where tables are read and typed, and where files are written."""
