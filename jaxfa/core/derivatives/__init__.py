"""Derivatives of solutions, from the conditions that hold there and not from the steps that led there.

Each function named `follow...` takes a solution and the inputs that it solves, and makes one exact Newton step.
The step is zero, but its derivative with respect to the inputs is that of the solution.
"""
