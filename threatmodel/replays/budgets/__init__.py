"""What a ceiling on calls or repeats would have stopped."""
