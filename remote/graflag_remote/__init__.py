"""Reaches the share and the machines that run: links, the agent, frozen trees, images and engines."""
