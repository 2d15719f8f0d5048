"""What every layer shares: the contracts, spaces, errors and limits."""
