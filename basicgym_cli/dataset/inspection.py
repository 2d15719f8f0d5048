"""`basicgym inspect`: a dataset or a suite, from its manifests alone."""

from typing import NamedTuple

from basicgym_cli.core.types import Json
from basicgym_cli.dataset import tables
from basicgym_cli.dataset.manifest import members, read_manifest, read_top
from basicgym_cli.dataset.models import Manifest
from basicgym_cli.dataset.store import Location

_OF_EACH = ("spaces", "summary", "true_values", "coverage", "findings", "references", "solved")


class Inspection(NamedTuple):
    document: Json
    tables: list[tables.Table]


def inspection(location: Location) -> Inspection:
    top = read_top(location)
    if isinstance(top, Manifest):
        parts = [tables.overview(top), tables.members(top), tables.true_values(top)]
        return Inspection(top.document, [part for part in parts if part])
    manifests = {member.name: read_manifest(member) for member, _ in members(location)}
    for entry in top.document["datasets"]:
        own = manifests[entry["name"]].document
        entry |= {key: own[key] for key in _OF_EACH if key in own}
    parts = [tables.shared_overview(list(manifests.values())), tables.suite_overview(manifests)]
    return Inspection(top.document, [part for part in parts if part])
