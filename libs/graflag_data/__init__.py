"""Dataset descriptors, and fetching the files they describe. Fetching needs only the standard library."""

from .descriptor import KINDS, BuildStep, DatasetFile, DatasetMetadata, load_metadata, parse_metadata
from .errors import DatasetError, DatasetNotReadyError
from .fetching import fetch, fetch_all
from .state import is_ready, missing_files

__all__ = [
    "KINDS",
    "BuildStep",
    "DatasetError",
    "DatasetFile",
    "DatasetMetadata",
    "DatasetNotReadyError",
    "fetch",
    "fetch_all",
    "is_ready",
    "load_metadata",
    "missing_files",
    "parse_metadata",
]
