"""Foreign environments behind the batch contract."""
