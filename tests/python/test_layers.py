"""Includes point one way, as the table in docs/architecture.md says, and names are unique."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter

from harness import ROOT

SOURCES = ROOT / "src"
DEFINITION = re.compile(
    r"(?:struct|class|union|enum(?: class)?) (?:alignas\(.*?\) )?(\w+(?:::\w+)*)[^;<]*\{"
)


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
            if not (ROOT / "include" / name).exists():
                yield path.relative_to(SOURCES), (SOURCES / name).relative_to(SOURCES)


def test_includes_follow_the_manual():
    allowed = permissions()

    def place_of(path):
        return next(folder.as_posix() for folder in path.parents if folder.as_posix() in allowed)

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


def types_defined_in(text):
    """Full names, outside anonymous namespaces. clang-format puts all of this in column 0."""
    scopes = []
    for line in text.splitlines():
        if opened := re.match(r"namespace ?([\w:]*) \{$", line):
            scopes.append(opened[1])
        elif line.startswith("}  // namespace"):
            scopes.pop()
        elif "" not in scopes and (found := DEFINITION.match(line)):
            yield "::".join([*scopes, found[1]])


def test_types_are_found_with_their_namespace():
    text = (
        "namespace a::b {\nstruct Ahead;\nclass One : public Base {\n};\n"
        "namespace {\nstruct Hidden {};\n}  // namespace\nenum class Two : int { kA };\n"
        "}  // namespace a::b\n"
    )
    assert list(types_defined_in(text)) == ["a::b::One", "a::b::Two"]


def test_no_type_is_defined_twice():
    """Two definitions would be undefined behaviour, of which the linker says nothing."""
    places = defaultdict(list)
    for pattern in ("*.h", "*.cpp"):
        for path in SOURCES.rglob(pattern):
            for name in types_defined_in(path.read_text()):
                places[name].append(path.relative_to(SOURCES).as_posix())
    assert len(places) > 300
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
