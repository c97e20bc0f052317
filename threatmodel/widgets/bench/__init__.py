"""The simulator's state. Nothing here knows of widgets or browsers."""
