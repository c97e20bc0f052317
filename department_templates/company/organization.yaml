# An invented company. Its departments are the files in departments/.
version: 1
organization: Example Co

# What does the policy engine do today? off, dry_run (decide and log) or enforce.
# A department or an agent can have a mode of its own.
mode: dry_run

# Which files in policies/ apply to everyone? They come after the engine's baseline rules.
policies: [company.md]

# Which tools mark a session as untrusted? With no `taint_sources` here, only the engine's own
# list does: its web fetch and web search tools.

# Does the engine receive each call's arguments? Some plugin versions send none, and then no rule
# on arguments ever fires. Say yes only once you have seen them in its audit log.
control: {sees_arguments: true}

# Are `opencode.json` and `OpenCode.json` two files? On Linux they are. On Windows and macOS they
# are one, and a rule must then fit every way to write the name.
case_sensitive_paths: true
