"""Experiments on the user's code, which show whether its data would be sound and repeatable."""
