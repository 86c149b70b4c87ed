"""Includes point one way, as the table in docs/architecture.md says."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter

from harness import ROOT

SOURCES = ROOT / "src"
FAMILY = "cuda/<family>"


def permissions():
    """The places that each place may include, directly or through another."""
    rows = re.findall(
        r"^\| `src/(\S+)/` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE
    )
    direct = {place: re.findall("`(.*?)`", cell) for place, cell in rows}
    allowed = {}
    for place in TopologicalSorter(direct).static_order():
        allowed[place] = {place}.union(*(allowed[lower] for lower in direct[place]))
    return allowed


def includes():
    for path in sorted(SOURCES.rglob("*.*")):
        for name in re.findall(r'^#include "(.*/.*)"', path.read_text(), re.MULTILINE):
            yield path.relative_to(SOURCES), (SOURCES / name).relative_to(SOURCES)


def test_includes_follow_the_manual():
    allowed = permissions()

    def place_of(path):
        if path.parts[0] != "cuda":
            return path.parts[0]
        return path.parent.as_posix() if path.parent.as_posix() in allowed else FAMILY

    pairs = list(includes())
    assert len(pairs) > 500
    assert [f"{a} includes {b}" for a, b in pairs if place_of(b) not in allowed[place_of(a)]] == []


def test_no_folders_include_each_other():
    needs = defaultdict(set)
    for user, used in includes():
        if user.parts[0] == used.parts[0] == "cuda" and user.parent != used.parent:
            needs[user.parent].add(used.parent)
    assert needs
    TopologicalSorter(needs).prepare()  # Raises at a cycle, and names it.
