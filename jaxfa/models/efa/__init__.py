"""Exploratory factor analysis: extraction, then rotation."""
