"""Bases: what scores the actions, or gives the central one."""
