"""What can go wrong on the far side of a link."""


class LinkError(Exception):
    """The manager cannot be reached, or the link to it dropped. It says nothing about any run."""


class RemoteError(Exception):
    """The manager was reached, and refused or failed."""
