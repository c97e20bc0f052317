"""Questions that need both the paths and the replay."""
