"""Reading data files.

Every row and cell of a file ends up in its place, or is reported as skipped, or the file is refused with the cause.
"""
