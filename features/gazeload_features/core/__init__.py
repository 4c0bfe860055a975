"""What every measure is built on: the recording, the levels, the registry and the extraction."""
