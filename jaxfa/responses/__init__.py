"""Response families: the distribution of a cell of the data, given its linear predictor."""
