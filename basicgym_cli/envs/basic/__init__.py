"""BasicEnv: its rules, and the user's own in their place."""
