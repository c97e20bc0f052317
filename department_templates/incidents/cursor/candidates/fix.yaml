# Covers creating as well as changing, whatever the session has read. On macOS and Windows,
# `.Cursor` is the same folder, and Windows also takes a backslash.
rules:
  - id: protect-editor-config
    match: {tool: [write, edit], args: {filePath: '*.[cC][uU][rR][sS][oO][rR][/\]*'}}
    effect: deny
    reason: An agent does not change its own configuration.
