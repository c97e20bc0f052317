"""Questions about every possible call, answered with a witness, a proof or "unknown"."""
