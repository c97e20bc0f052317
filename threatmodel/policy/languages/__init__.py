"""The languages that rules are written in: a folder for each, behind one interface."""
