# CurXecute (CVE-2025-54135), a demonstration against Cursor in August 2025, modelled from the
# CVE record. The policy engine did not run there. The rule below stands for the editor's own
# check: changing a dotfile needed approval, and creating one did not.
version: 1
organization: Cursor, August 2025
mode: enforce
control: {sees_arguments: true}

rules:
  - id: confirm-dotfile-edits
    match: {tool: edit, args: {filePath: [".*", "*/.*"]}}
    effect: ask
