"""The report: a page to sign, and its evidence."""
