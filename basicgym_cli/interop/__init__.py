"""Datasets to d3rlpy, SCOPE-RL, Minari, torch and D4RL's arrays, and real logs from pandas."""
