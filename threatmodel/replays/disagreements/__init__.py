"""Our decisions beside those that the live system recorded."""
