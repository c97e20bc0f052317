"""May we enforce? The paths and the replay, joined into one answer."""
