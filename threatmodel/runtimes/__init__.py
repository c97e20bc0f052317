"""What each harness's tools, names and hooks are, as data."""
