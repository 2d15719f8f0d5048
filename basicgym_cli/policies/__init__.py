"""Policies and their bases. Each is a file here and a line in params.py."""
