"""The machine under examination, and how its loader finds a library."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from glassdnn.doctor.binaries import Binary

_PROBE = Path(__file__).with_name("probe.py")


@dataclass
class Host:
    windows: bool
    environ: Mapping[str, str]
    python_paths: list[Path]
    # What the loader searches by itself: ld.so.cache's folders, or System32.
    system_folders: list[Path] = field(default_factory=list)
    root: Path = Path("/")  # Of usr/local and opt.
    probe_seconds: float = 120

    @staticmethod
    def current() -> "Host":
        windows = os.name == "nt"
        system = [Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32")]
        paths = [Path(folder).absolute() for folder in sys.path]
        return Host(windows, os.environ, paths, system if windows else _linux_system_folders())

    @property
    def path_variable(self) -> str:
        return "PATH" if self.windows else "LD_LIBRARY_PATH"

    def cudnn_name(self, major: int, part: str = "") -> str:
        stem = f"cudnn_{part}" if part else "cudnn"
        return f"{stem}64_{major}.dll" if self.windows else f"lib{stem}.so.{major}"

    def folders_in(self, variable: str) -> list[Path]:
        names = re.split(";" if self.windows else "[:;]", self.environ.get(variable, ""))
        return [Path(name.strip('"')).absolute() for name in names if name]

    def search_order(
        self, binary: Binary | None = None, inherited: Sequence[Path] = ()
    ) -> list[Path]:
        """Where the loader looks for what `binary` asks for.

        `inherited` is the RPATH of the files that led to it, or on Windows the program's folder.
        """
        first, variable = (
            self.searched_first(binary, inherited),
            self.folders_in(self.path_variable),
        )
        if self.windows:
            return [*first, *variable]
        return [*first, *variable, *(binary.runpath if binary else []), *self.system_folders]

    def searched_first(self, binary: Binary | None, inherited: Sequence[Path] = ()) -> list[Path]:
        """The part of that order which the path variable cannot get ahead of."""
        if self.windows:
            return [*inherited, *self.system_folders]
        return [] if binary and binary.runpath else [*(binary.rpath if binary else []), *inherited]

    def find(self, name: str, folders: Iterable[Path]) -> Path | None:
        for folder in folders:
            for found in names_in(folder) if self.windows else [name]:
                if found.lower() == name.lower() and os.path.isfile(folder / found):
                    return folder / found
        return None

    def probe(self, question: str, *arguments: object) -> dict[str, Any]:
        """Asks probe.py in a process of its own, because broken libraries crash and hang.

        Any failure is the answer's "error".
        """
        paths = json.dumps([str(path) for path in self.python_paths])
        python, environ = [sys.executable], dict(self.environ)
        if question != "framework":
            # A library must answer for itself, even where glassdnn is enabled or preloaded.
            python.append("-S")
            environ["LD_PRELOAD"] = re.sub(
                r"[^ :]*libcudnn[^ :]*", "", environ.get("LD_PRELOAD", "")
            )
        try:
            result = subprocess.run(
                [*python, str(_PROBE), paths, question, *map(str, arguments)],
                env=environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=self.probe_seconds,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return {"error": f"no answer in {self.probe_seconds} seconds"}
        if answer := re.search("^glassdnn-probe (.*)$", result.stdout, re.MULTILINE):
            return dict(json.loads(answer[1]))
        last_words = (result.stderr.strip() or result.stdout.strip()).splitlines()[-2:]
        death = f"its process died with status {result.returncode}."
        return {"error": " ".join([death, *last_words])}


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def matching(folder: Path, *patterns: str) -> list[Path]:
    try:
        return [path for pattern in patterns for path in sorted(folder.glob(pattern))]
    except OSError:
        return []


def text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def distinct(paths: Iterable[Path]) -> list[Path]:
    """Without those that are links to an earlier one."""
    first: dict[str, Path] = {}
    for path in paths:
        first.setdefault(os.path.realpath(path), path)
    return list(first.values())


def _linux_system_folders() -> list[Path]:
    listing = ""
    if program := shutil.which("ldconfig") or shutil.which("/sbin/ldconfig"):
        listing = os.fsdecode(subprocess.run([program, "-p"], capture_output=True).stdout)
    cached = [Path(path) for path in re.findall(r"(?:x86-64|AArch64).* => (.*)", listing)]
    # The cache lists each name's copies in order of preference, and only cuDNN's order matters.
    cached.sort(key=lambda path: not path.name.startswith("libcudnn.so"))
    usual = map(Path, ("/lib64", "/usr/lib64", "/lib", "/usr/lib"))
    return distinct([*dict.fromkeys(path.parent for path in cached), *usual])
