"""What is particular to Claude Code: its files, its command line and its evidence."""
