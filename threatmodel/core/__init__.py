"""What every other package shares: terms, findings, locations, errors, files and masking."""
