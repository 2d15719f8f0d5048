"""Finite MDPs: one sampler and one solver, and a file per task."""
