"""The command line: options in, results and their views out."""
