"""Exponential-family principal components."""
