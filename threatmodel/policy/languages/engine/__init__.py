"""The rule language of the agentic-organization engine."""
