"""How far a fit would change in another sample: resampling, analytic errors and replication."""
