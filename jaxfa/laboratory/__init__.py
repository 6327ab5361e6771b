"""For research on rotation: paths, stacks of problems, and simulation studies."""
