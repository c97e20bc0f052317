"""Help in writing a rule: menus that build one, and lint beside the editor."""
