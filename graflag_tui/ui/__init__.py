"""The terminal UI. It draws what the core gives it, and holds no rules."""
