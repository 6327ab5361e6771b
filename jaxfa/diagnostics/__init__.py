"""Before a fit: whether the data suits one, and how many factors it has."""
