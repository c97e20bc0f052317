# A stricter rule on the same tool. The file was created, not edited, so it never fires.
rules:
  - id: no-config-edits
    match: {tool: edit, args: {filePath: "*.cursor/*"}}
    effect: deny
