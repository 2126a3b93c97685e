"""Group discovery with no labels: `actions`, then `discovery` and `tracking` at each boundary.

Nothing is imported here, so that a config can read `settings` without loading Numba.
"""
