"""Bayesian estimation of any model that gives its posterior density."""
