"""What the rules would have done to recorded calls, and what else those calls show."""
