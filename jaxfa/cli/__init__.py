"""The `jaxfa` command: argument parsing over the public functions."""
