"""The core's stages run over stacks of problems, with searches over starts.

A plain fit is a stack of one, so a fit and its replicates run the same compiled programs.
"""
