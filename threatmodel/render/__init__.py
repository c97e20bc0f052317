"""Blocks of plain text, and how they are shown in a terminal, a page or Markdown."""
