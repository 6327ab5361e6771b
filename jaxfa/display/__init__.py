"""Labelled arrays as text for people to read."""
