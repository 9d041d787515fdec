"""One module or two for each view."""
