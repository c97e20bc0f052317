"""What was read from the traces."""
