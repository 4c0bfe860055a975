"""What surrounds the work: the cache, plugins, ports and clusters."""
