"""From data to an exploratory fit, and what a fit holds."""
