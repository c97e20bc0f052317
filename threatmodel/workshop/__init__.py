"""What the notebooks call: the lessons' example and exercises, and the guide to a workspace."""
