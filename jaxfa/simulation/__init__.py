"""Stacks of problems, paths of a criterion, and simulation studies."""
