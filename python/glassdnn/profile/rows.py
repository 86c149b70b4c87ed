"""Turns what the library recorded (src/watch/profile.h) into one row for each problem."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from glassdnn.paths import GlassdnnError, bench_path

_RECORD = re.compile(
    r" *(\d+) +(\d+) +(\d+) +(\d+) (\w+) \| (.*) \| engine=(\S+) variant=(\d+) .*\n"
)
_COMPILING = re.compile(r"^compiling +(\d+)\n", re.MULTILINE)


@dataclass
class Figures:
    """The calls of one engine and variant."""

    calls: int = 0
    captured: int = 0
    timed: int = 0
    microseconds: float = 0  # Of the timed calls.

    @property
    def mean(self) -> float | None:
        return self.microseconds / self.timed if self.timed else None


@dataclass(frozen=True)
class Floor:
    """As `glassdnn bench --floors` prints it. Rates are per microsecond; the peak may be 0."""

    bytes: float
    operations: float
    microseconds: float
    copy_rate: float
    peak_rate: float


@dataclass
class Row:
    problem: str
    device: str
    engines: dict[str, Figures] = field(default_factory=dict)
    floor: Floor | None = None

    @property
    def calls(self) -> int:
        return sum(figures.calls for figures in self.engines.values())

    @property
    def captured(self) -> int:
        return sum(figures.captured for figures in self.engines.values())

    @property
    def milliseconds(self) -> float:
        """A process that is killed leaves its last calls untimed. They count at the mean."""
        each = self.engines.values()
        return sum((one.mean or 0) * (one.calls - one.captured) for one in each) / 1000

    @property
    def engine(self) -> str:
        """The most used. The others are usually an autotuner's trials, and it keeps the fastest."""
        each = self.engines
        return max(each, key=lambda name: (each[name].calls, -(each[name].mean or 0)))

    @property
    def mean(self) -> float | None:
        return self.engines[self.engine].mean

    @property
    def distance(self) -> float | None:
        """How many times the floor a call takes."""
        if self.mean and self.floor and self.floor.microseconds:
            return self.mean / self.floor.microseconds
        return None


@dataclass
class Profile:
    command: list[str]
    rows: list[Row]  # The most time first.
    processes: int
    wall_seconds: float
    compiling_seconds: float = 0  # The longest of any process.
    busiest_milliseconds: float = 0  # In the calls of any one process.
    notes: list[str] = field(default_factory=list)

    @property
    def milliseconds(self) -> float:
        return sum(row.milliseconds for row in self.rows)

    @property
    def kinds(self) -> dict[str, float]:
        """Milliseconds by the problems' first word, the most first."""
        totals: defaultdict[str, float] = defaultdict(float)
        for row in self.rows:
            totals[row.problem.split()[0]] += row.milliseconds
        return dict(sorted(totals.items(), key=lambda total: -total[1]))


def _rows_of(texts: list[str]) -> list[Row]:
    rows: dict[tuple[str, str], Row] = {}
    for text in texts:
        # A line that a killed process left unfinished does not match.
        for record in _RECORD.finditer(text):
            calls, captured, timed, nanoseconds, device, problem, engine, variant = record.groups()
            row = rows.setdefault((device, problem), Row(problem, device))
            figures = row.engines.setdefault(f"{engine}/{variant}", Figures())
            figures.calls += int(calls)
            figures.captured += int(captured)
            figures.timed += int(timed)
            figures.microseconds += int(nanoseconds) / 1000
    return sorted(rows.values(), key=lambda row: -row.milliseconds)


def read_profile(command: list[str], folder: Path, wall_seconds: float) -> Profile:
    texts = [file.read_text(encoding="ascii") for file in sorted(folder.glob("*.profile"))]
    profile = Profile(command, _rows_of(texts), len(texts), wall_seconds)
    # Processes run side by side, so their sum could pass the wall time.
    for text in texts:
        own = sum(row.milliseconds for row in _rows_of([text]))
        profile.busiest_milliseconds = max(profile.busiest_milliseconds, own)
        for nanoseconds in _COMPILING.findall(text):
            profile.compiling_seconds = max(profile.compiling_seconds, int(nanoseconds) / 1e9)
    if captured_calls := sum(row.captured for row in profile.rows):
        profile.notes.append(
            f"calls captured in CUDA graphs: {captured_calls}. "
            "They have no time, and their replays are not seen."
        )
    return profile


def add_floors(profile: Profile) -> None:
    """Asks the benchmark, which measures the device's copy rate. A failure only costs a column."""
    for device in sorted({row.device for row in profile.rows}):
        rows = {row.problem: row for row in profile.rows if row.device == device}
        try:
            lines = _floor_lines(device, list(rows))
        except (GlassdnnError, OSError) as error:
            print(f"glassdnn: the profile has no floors: {error}", file=sys.stderr)
            continue
        for line in lines:
            figures, _, problem = line.partition(" | ")
            if problem in rows:
                rows[problem].floor = Floor(*map(float, figures.split()))
            elif line.startswith("# floor: "):
                profile.notes.append(f"floor on {lines[0].rpartition(' on ')[2]}: {line[9:]}")


def _floor_lines(device: str, problems: list[str]) -> list[str]:
    result = subprocess.run(
        [bench_path(), "--floors", "-"],
        input="\n".join(problems),
        env={**os.environ, "GLASSDNN_DEVICE": device},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode != 0:
        raise GlassdnnError(result.stderr.strip() or f"the benchmark gave {result.returncode}")
    return result.stdout.splitlines()
