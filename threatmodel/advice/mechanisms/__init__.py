"""Ten protections that harnesses offer, tried on our own paths and calls."""
