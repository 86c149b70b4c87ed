"""Draws the README's chart from the first table of docs/performance.md.

python3 scripts/draw_speed.py > docs/speed.svg
"""

import math
import re
from html import escape
from pathlib import Path

PERFORMANCE = Path(__file__).resolve().parents[1] / "docs/performance.md"
ROW = re.compile(r"^\| `[\w-]+` \| ([^|]+) \| ([\d.]+)x \| ([\d.]+)x \|$", re.MULTILINE)

WIDTH, TOP, ROW_HEIGHT = 780, 56, 26
LABELS_END, PARITY, DOUBLING = 280, 390, 110


def position(speed: float) -> float:
    """On a logarithmic axis."""
    return round(PARITY + DOUBLING * math.log2(speed), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def chart(rows: list[tuple[str, float, float]]) -> str:
    bottom = TOP + ROW_HEIGHT * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(WIDTH / 2, 22, "Speed against autotuned cuDNN 9.19 on an H100", "middle"),
        text(WIDTH / 2, 40, "Bars are whole suites. Dots are their slowest cases.", "middle"),
    ]
    for tick in (1, 2, 4, 8):
        colour = "#222" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{position(tick)} {TOP}V{bottom}" stroke="{colour}"/>')
        parts.append(text(position(tick), bottom + 18, f"{tick}x", "middle"))
    for index, (name, speed, slowest) in enumerate(rows):
        y = TOP + ROW_HEIGHT * index + ROW_HEIGHT // 2
        parts += [
            text(LABELS_END, y + 4, name, "end"),
            f'<path d="M{PARITY} {y}H{position(speed)}" stroke="#6aa8dc" stroke-width="16"/>',
            f'<circle cx="{position(slowest)}" cy="{y}" r="3.5"/>',
            text(round(position(speed) + 6, 1), y + 4, f"{speed:.2f}x"),
        ]
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    table = ROW.findall(PERFORMANCE.read_text(encoding="utf-8"))
    print(chart([(name, float(speed), float(slowest)) for name, speed, slowest in table]))
