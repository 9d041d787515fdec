"""The rules, shared by the TUI, the command line and the Python API."""
