"""Gate 1: the static rules of the method contract. docs/adding-a-method.md lists them."""

from __future__ import annotations

import asyncio

from graflag_remote.links.link import Link

from ..catalogue import Catalogue
from ..entry import Entry
from ..envfile import parse_env
from ..errors import UsageError
from . import folder, image, provenance, script
from .subject import Finding, Subject, read_subject

__all__ = ["Finding", "check", "unused_images"]

AREAS = (folder.rules, image.rules, provenance.rules, script.rules)


async def check(catalogue: Catalogue, entry: Entry, link: Link) -> list[Finding]:
    """Every breach by one method. The link is used only for files that are on the share."""
    try:
        subject = await read_subject(catalogue, entry, link)
    except UsageError as error:  # it names the file, the key and the remedy
        return [Finding("unreadable", str(entry.folder), None, str(error).removeprefix(f"{entry.folder}/"), "")]
    return await asyncio.to_thread(_breaches, subject)


def _breaches(subject: Subject) -> list[Finding]:
    found = dict.fromkeys(finding for rules in AREAS for finding in rules(subject))
    return sorted(found, key=lambda finding: (finding.file, finding.line or 0))


def unused_images(catalogue: Catalogue, origin: str) -> list[Finding]:
    """The one rule that is about no single method."""
    methods = [entry for name in catalogue.names("methods") for entry in catalogue.all("methods", name)]
    texts = [entry.heads.get(".env", "").removeprefix("\xef\xbb\xbf") for entry in methods]
    used = {value.lower() for text in texts for key, value in parse_env(text).items() if key.upper() == "IMAGE"}
    return [
        Finding("image-unused", entry.where("Dockerfile"), None, "no method uses it", f"set IMAGE={name}, or delete it")
        for name in catalogue.names("images")
        for entry in catalogue.all("images", name)
        if entry.origin == origin and name not in used
    ]
