"""A candidate made from the inventory and honest traces."""
