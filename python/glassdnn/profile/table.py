"""The profile as a table, which is also a problem file for `glassdnn bench`."""

from dataclasses import dataclass

from glassdnn.profile.rows import Profile, Row

FIGURES = ("calls", "total ms", "share %", "us/call", "floor us", "x floor")


@dataclass(frozen=True)
class Cell:
    value: float | None
    decimals: int

    def __str__(self) -> str:
        return "-" if self.value is None else f"{self.value:.{self.decimals}f}"


def figures_of(row: Row, profile: Profile) -> list[Cell]:
    """In the order of FIGURES."""
    total = row.milliseconds or None
    return [
        Cell(row.calls, 0),
        Cell(total, 3),
        Cell(total and 100 * total / profile.milliseconds, 1),
        Cell(row.mean, 1),
        Cell(row.floor.microseconds if row.floor else None, 2),
        Cell(row.distance, 1),
    ]


def engine_of(row: Row) -> str:
    others = len(row.engines) - 1
    return f"{row.engine} +{others}" if others else row.engine


def summary_of(profile: Profile) -> list[str]:
    calls = sum(row.calls for row in profile.rows)
    share = profile.busiest_milliseconds / 1000 / profile.wall_seconds
    where = ", in the busiest process" if profile.processes > 1 else ""
    kinds = [
        f"{kind} {total:.3f} ms ({total / profile.milliseconds:.1%})"
        for kind, total in profile.kinds.items()
        if total
    ]
    return [
        f"glassdnn's calls took {share:.1%} of {profile.wall_seconds:.2f} s of wall time{where}",
        f"by kind: {', '.join(kinds) or 'no call was timed'}",
        f"compiling kernels took {profile.compiling_seconds:.2f} s, which a cached run saves",
        f"{profile.milliseconds:.3f} ms in all; calls: {calls}, problems: {len(profile.rows)}, "
        f"processes: {profile.processes}",
        *profile.notes,
    ]


def as_text(profile: Profile) -> str:
    table = [[*FIGURES, "engine", "problem"]] + [
        [*map(str, figures_of(row, profile)), engine_of(row), row.problem] for row in profile.rows
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [f"# {line}" for line in summary_of(profile)]
    for number, (*figures, engine, problem) in enumerate(table):
        aligned = "  ".join(map(str.rjust, figures, widths))
        lines.append(f"{' ' if number else '#'} {aligned}  {engine:{widths[-2]}} | {problem}")
    return "\n".join(lines) + "\n"
