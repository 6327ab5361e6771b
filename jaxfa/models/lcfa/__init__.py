"""Latent class factor analysis: responses of any family to discrete factors."""
