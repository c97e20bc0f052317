"""The three inventories, and the gaps between them."""
