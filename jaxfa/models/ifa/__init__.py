"""Item factor analysis: graded responses to normal factors, by marginal maximum likelihood."""
