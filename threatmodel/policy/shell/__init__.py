"""Shell commands, parsed as the engine parses them."""
