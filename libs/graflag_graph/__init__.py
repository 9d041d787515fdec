"""What graph methods share. Importing any of it needs only torch."""
