"""The servers: one that scores over HTTP, and MLflow's own interface on a store."""
