"""Models of Q, fitted to the logs. `choice.fit` gives the one that a dataset gets."""
