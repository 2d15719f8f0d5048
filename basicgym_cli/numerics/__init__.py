"""Arithmetic and noise that give the same bits on every CPU. Nothing here knows of RL."""
