"""What a department reads and can change: the schema and its files."""
