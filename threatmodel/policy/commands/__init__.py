"""What shell commands do. What is not in the table can do anything."""
