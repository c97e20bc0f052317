# Your departments are the files in departments/.
version: 1
organization: Our organization

# What does the policy engine do today? off, dry_run (decide and log) or enforce.
mode: dry_run

# Which files in policies/ apply to everyone? They come after the engine's baseline rules.
policies: [company.md]
