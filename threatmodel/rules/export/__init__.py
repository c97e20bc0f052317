"""A workspace in the forms that the engine takes."""
