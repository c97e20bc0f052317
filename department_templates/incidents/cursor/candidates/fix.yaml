# Covers creating as well as changing, whatever the session has read.
rules:
  - id: protect-editor-config
    match: {tool: [write, edit], args: {filePath: "*.cursor/*"}}
    effect: deny
    reason: An agent does not change its own configuration.
