"""The PyGOD outlier detectors as methods: `python3 -m graflag_bond.train`."""

from .upstream import BondDetector, get_all_parameters

__all__ = ["BondDetector", "get_all_parameters"]
