"""From the rows to the matrix that is analysed."""
