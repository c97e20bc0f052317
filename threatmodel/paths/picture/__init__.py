"""The picture of the paths: which to draw, where each box goes, and how it is shown."""
