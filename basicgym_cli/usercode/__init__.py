"""Loading, seeding and watching other people's code."""
