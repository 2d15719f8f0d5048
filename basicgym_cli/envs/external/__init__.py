"""The kinds of `env` that are not built in: a registered id, a class, a MOOG game."""
