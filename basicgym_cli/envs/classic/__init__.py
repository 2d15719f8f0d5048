"""The classic control tasks, a file each."""
