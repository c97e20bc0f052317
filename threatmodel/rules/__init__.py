"""For rule authors: lint, diff, test and export."""
