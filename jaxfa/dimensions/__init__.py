"""How many factors to keep."""
