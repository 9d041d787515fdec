"""The fast detectors, by the names that PyGOD's classes have in lower case."""

from ..base import Detector
from .dominant import DOMINANT
from .gae import GAE

DETECTORS: dict[str, type[Detector]] = {detector.__name__.lower(): detector for detector in (DOMINANT, GAE)}
