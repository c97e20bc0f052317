"""What is particular to opencode: its files, its command line and its evidence."""
