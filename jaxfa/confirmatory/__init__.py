"""Confirmatory factor analysis: the verb, its inference and its result."""
