"""A link carries requests to the agent: a child process on this machine, or one SSH connection to a manager."""
