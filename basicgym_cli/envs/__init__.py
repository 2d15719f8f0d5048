"""Environments. A built-in one is a file here and a line in registry.py."""
