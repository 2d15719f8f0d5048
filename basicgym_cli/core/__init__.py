"""What every layer shares: the batch contracts, spaces, noise, portable maths and errors."""
