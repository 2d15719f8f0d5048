"""Handing datasets to d3rlpy, SCOPE-RL and Minari."""
