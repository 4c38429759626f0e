"""What can be told from a spec's text without compiling it: its keys, its names and where they are defined."""
