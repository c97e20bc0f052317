"""One module a command. Heavy imports wait until the command runs, so that help is quick."""
