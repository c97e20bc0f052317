"""How large a trace may be. Real ones stay far below; past these, reading stops and says why."""

# Characters in one line, or in one JSON document that spans lines. Either is held whole.
MAX_RECORD = 128 * 1024 * 1024
# Lists and objects inside each other, in one call's arguments.
MAX_NESTING = 200
# A compressed file may grow to this many bytes, or to this many times its size if that is more.
MAX_EXPANDED = 256 * 1024 * 1024
MAX_EXPANSION = 200
# Unreadable lines in one file.
MAX_SKIPPED = 100_000
