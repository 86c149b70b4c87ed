"""Lists what NVIDIA's newest cuDNN has and glassdnn lacks.

The exit status is 0 if nothing is lacking or different, 1 otherwise, and 2 if it cannot compare.
"""

import re
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from api_probe import ROOT, Facts, ProbeError, describe, differences, headers_in

PACKAGE = "nvidia-cudnn-cu13"


def download(requirement: str, folder: Path) -> Path:
    options = ("--quiet", "--disable-pip-version-check", "--no-deps", "--only-binary", ":all:")
    command = (sys.executable, "-m", "pip", "download", *options, "--dest", folder, requirement)
    subprocess.run(command, check=True)
    return next(folder.glob("*.whl"))


def unpack_headers(wheel: Path, folder: Path) -> Path:
    folder.mkdir()
    with ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.endswith(".h"):
                (folder / Path(name).name).write_bytes(archive.read(name))
    return folder


def parts_in(wheel: Path) -> set[str]:
    with ZipFile(wheel) as archive:
        return set(re.findall(r"/libcudnn_(\w+)\.so", " ".join(archive.namelist())))


def our_parts() -> set[str]:
    text = (ROOT / "cmake/install.cmake").read_text()
    return set(text.split("foreach(part ")[1].split(")")[0].split())


def _all_facts(include: Path, parts: Iterable[str]) -> Facts:
    facts = describe(include)
    facts |= {("header", header.name): "" for header in headers_in(include)}
    return facts | {("sub-library", f"libcudnn_{part}"): "" for part in parts}


def compare(wheel: Path, include: Path, scratch: Path) -> int:
    """Prints the report, and returns the exit status."""
    theirs = _all_facts(unpack_headers(wheel, scratch / "include"), parts_in(wheel))
    changes = differences(_all_facts(include, our_parts()), theirs)
    lacking, different, extra = [], [], []
    for (kind, name), (our, their) in sorted(changes.items()):
        if our is None:
            lacking.append(f"{kind} {name}: {their}" if their else f"{kind} {name}")
        elif their is None:
            extra.append(f"{kind} {name}")
        else:
            different.append(f"{kind} {name}: {their}, but ours is {our}")
    print(f"Compared with {wheel.name}")
    for title, lines in (("Lacking", lacking), ("Different", different), ("Only ours", extra)):
        print(f"{title}: {len(lines)}", *lines, sep="\n  ")
    return 1 if lacking or different else 0


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "wheel", nargs="?", default=PACKAGE, help="a wheel's file, or what pip is to download"
    )
    parser.add_argument("--include", type=Path, default=ROOT / "include", help="our headers")
    options = parser.parse_args()
    try:
        with TemporaryDirectory() as folder:
            wheel, scratch = Path(options.wheel), Path(folder)
            if wheel.suffix != ".whl":
                wheel = download(options.wheel, scratch)
            return compare(wheel, options.include, scratch)
    except (OSError, BadZipFile, ProbeError, subprocess.CalledProcessError) as error:
        print(f"compare_headers: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
