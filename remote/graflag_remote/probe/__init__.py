"""A small program that reads a node's load and GPUs, and the Swarm service that runs it on every node."""
