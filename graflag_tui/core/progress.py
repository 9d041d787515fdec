"""How slow work tells a front end what it is doing."""


class Progress:
    """Silent as it stands; a front end overrides what it shows."""

    def step(self, text: str) -> None:
        """One line about what has begun or been noticed."""

    def output(self, data: bytes) -> None:
        """Raw output of a build."""

    def advance(self, file: str, done: int, total: int | None) -> None:
        """How many bytes of a download have arrived."""
