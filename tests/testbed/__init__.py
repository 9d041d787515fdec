"""A real sshd, two Docker engines in one Swarm and a registry, in namespaces of their own on this machine."""

from .cluster import Cluster, why_unavailable

__all__ = ["Cluster", "why_unavailable"]
