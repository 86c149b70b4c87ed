"""What the doctor reports. `--json` prints these fields."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from glassdnn.doctor.fixes import NO_ADVICE, Advice
from glassdnn.paths import name_of_cudnn, old_libraries


class Version(tuple[int, ...]):
    """Compares by its numbers, and prints with dots."""

    def __str__(self) -> str:
        return ".".join(map(str, self))

    @staticmethod
    def parse(text: str) -> "Version":
        """At most three numbers: wheels add a build number, which no library reports."""
        return Version(map(int, text.split(".")[:3]))


@dataclass
class Card:
    name: str
    capability: Version
    memory_mib: int


@dataclass
class Driver:
    cuda: Version | None = None  # The newest that it allows.
    release: str | None = None
    status: int = 0  # Of cuInit.
    error: str | None = None


@dataclass
class Toolkit:
    path: Path
    version: Version | None


@dataclass
class Nvrtc:
    path: Path
    version: Version | None
    architectures: list[int]
    error: str | None


@dataclass
class Cudnn:
    path: Path
    version: Version  # The major version alone, if nothing tells more.
    cuda: int | None  # The major version that it was built for.
    glassdnn: bool
    error: str | None
    implements: Version | None = None  # glassdnn's API, whatever version it is told to report.

    def is_older_than(self, version: Version) -> bool:
        """Clients ignore the patch level."""
        return len(self.version) > 1 and self.version[:2] < version[:2]


@dataclass
class Client:
    """A framework, or a program that the user has named."""

    name: str
    version: str | None = None
    needs: Version | None = None  # The oldest cuDNN that will do. None if it uses none.
    cuda: Version | None = None
    loads: Path | None = None
    seen: bool = False  # Whether an import showed `loads`, which is otherwise predicted.
    # The folders of the copy that comes with it, the wheel's last, and those that its loader tries.
    own_folders: list[Path] = field(default_factory=list)
    searches: list[Path] = field(default_factory=list)
    # Those of them that come ahead of LD_LIBRARY_PATH, or of PATH on Windows.
    searches_first: list[Path] = field(default_factory=list)
    error: str | None = None


@dataclass
class Convolution:
    library: Path
    device: str | None
    error: str | None


Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    severity: Severity
    code: str
    message: str
    fix: Advice = NO_ADVICE


@dataclass
class Report:
    driver: Driver = field(default_factory=Driver)
    cards: list[Card] = field(default_factory=list)
    toolkits: list[Toolkit] = field(default_factory=list)
    nvrtc: list[Nvrtc] = field(default_factory=list)
    cudnn: list[Cudnn] = field(default_factory=list)
    clients: list[Client] = field(default_factory=list)
    glassdnn: Path | None = None
    enabled: bool = False
    convolutions: list[Convolution] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)

    def glassdnn_for(self, major: int) -> Cudnn | None:
        """The file of glassdnn that a client of that cuDNN would get under `glassdnn run`."""
        old = old_libraries(self.glassdnn) if self.glassdnn else []
        paths = [path for path in old if path.name == name_of_cudnn(major)]
        return self.copy_at(self.glassdnn if major >= 9 else next(iter(paths), None))

    def copy_at(self, path: Path | None) -> Cudnn | None:
        real = path and os.path.realpath(path)
        return next((copy for copy in self.cudnn if os.path.realpath(copy.path) == real), None)
