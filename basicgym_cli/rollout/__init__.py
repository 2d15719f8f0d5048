"""Rolling out a batch of episodes and putting their steps in order."""
