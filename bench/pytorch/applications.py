"""Times whole applications in eager PyTorch: on autotuned cuDNN, and under `glassdnn run` without
and with --torch. Times include the host's. Start this itself without glassdnn.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from application_steps import APPLICATIONS
from timing import nvidia_engines_loaded, relative_error

RUN = [sys.executable, "-m", "glassdnn", "run"]
PEER = "cuDNN"
SIDES = {PEER: [], "run": RUN, "run --torch": [*RUN, "--torch"]}


def measure(name: str, side: str, options: argparse.Namespace) -> dict[str, object]:
    torch.backends.cudnn.benchmark = side == PEER
    step = APPLICATIONS[name].step(options.shrink)
    seconds = []
    for index in range(1 + options.steps):
        torch.cuda.synchronize()
        started = time.perf_counter()
        output = step()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
        if index == 0:
            torch.save(output.cpu(), options.output)
    return {
        "first_s": seconds[0],
        "ms": statistics.median(seconds[1:]) * 1e3,
        "on_nvidia": nvidia_engines_loaded(),
    }


def in_own_process(name: str, side: str, options: argparse.Namespace) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output.pt")
        script = [sys.executable, __file__, name, "--side", side, "--output", str(output)]
        sizes = ["--shrink", str(options.shrink), "--steps", str(options.steps)]
        printed = subprocess.check_output([*SIDES[side], *script, *sizes], text=True)
        return {**json.loads(printed.splitlines()[-1]), "output": torch.load(output).double()}


def compare(names: list[str], options: argparse.Namespace) -> list[str]:
    """Prints a line for each application and side, and returns the faults."""
    speeds: dict[str, list[float]] = {side: [] for side in SIDES}
    faults = []
    print(f"{'':36}{'ms':>10}{'speed':>8}{'first s':>9}{'difference':>12}")
    for name in names:
        try:
            rows = {side: in_own_process(name, side, options) for side in SIDES}
        except subprocess.CalledProcessError as error:
            faults.append(f"{name}: {error}")
            continue
        for side, row in rows.items():
            speeds[side].append(rows[PEER]["ms"] / row["ms"])
            difference = relative_error(row["output"], rows[PEER]["output"])
            figures = f"{row['ms']:10.2f}{speeds[side][-1]:7.2f}x{row['first_s']:9.1f}"
            print(f"{name:24}{side:12}{figures}{difference:12.1e}", flush=True)
            if side != PEER and row["on_nvidia"]:
                faults.append(f"{name}: NVIDIA's kernels were loaded under {side}")
            if not row["output"].isfinite().all():
                faults.append(f"{name}: the output is not finite under {side}")
    for side, each in speeds.items():
        if side != PEER and each:
            print(f"{side}: median {statistics.median(each):.2f}x, slowest {min(each):.2f}x")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(APPLICATIONS)}")
    parser.add_argument("--steps", type=int, default=15, help="timed steps, after the first")
    parser.add_argument(
        "--shrink", type=int, choices=(1, 2, 4, 8), default=1, help="smaller inputs"
    )
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    parser.add_argument("--output", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - set(APPLICATIONS):
        parser.error(f"there is no application {', '.join(sorted(unknown))}")
    if options.steps < 1:
        parser.error("--steps must be at least 1")
    if options.side:
        print(json.dumps(measure(options.names[0], options.side, options)))
        return
    faults = compare(options.names or list(APPLICATIONS), options)
    for fault in faults:
        print("FAULT", fault)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
