"""Likelihoods that are mixtures over nodes: quadrature points for normal factors, or classes for discrete ones."""
