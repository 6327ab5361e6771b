"""A model of the user's own, given as an objective to minimise."""
