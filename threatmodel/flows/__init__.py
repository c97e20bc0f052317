"""Where the values in recorded calls came from, and which came from outside text."""
