"""A traced program as data, and the passes that read or transform it."""
