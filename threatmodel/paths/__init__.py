"""The ways from a stranger's text to a sink, and the gate on each."""
