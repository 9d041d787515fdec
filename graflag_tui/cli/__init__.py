"""The command line. It parses, calls the core and prints; the rules are in the core."""
