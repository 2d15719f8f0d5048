"""Turning configs into datasets: plans, tasks, workers, publishing and replay."""
