"""Reading and writing files, the cache, and running jobs on a cluster."""
