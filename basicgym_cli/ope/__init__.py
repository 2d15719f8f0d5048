"""Off-policy evaluation from the stored files: estimators, Q models and metrics."""
