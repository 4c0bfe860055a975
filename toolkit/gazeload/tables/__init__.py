"""The one place where tables are read, typed and written."""
