"""What a candidate changes: recorded calls, possible calls and paths."""
