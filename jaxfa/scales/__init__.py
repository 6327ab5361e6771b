"""After a fit: scores and reliability."""
