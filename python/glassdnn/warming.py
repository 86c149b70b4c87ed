"""Starts glassdnn-warm, which compiles kernels ahead of time."""

import contextlib
import os
import subprocess
from pathlib import Path

from glassdnn.loading import nvrtc_environment
from glassdnn.paths import GlassdnnError, companion, library_path


def program() -> Path:
    return companion(library_path(), "bin/glassdnn-warm")


def before_first_run() -> None:
    """Whatever goes wrong, the user's program still runs, and compiles what it needs."""
    # Any other library is a developer's, whose kernels change with each build.
    if not library_path().is_relative_to(Path(__file__).resolve().parent):
        return
    with contextlib.suppress(GlassdnnError, OSError):
        subprocess.run(
            [program(), "--first-run"],
            stdin=subprocess.DEVNULL,
            env={**os.environ, **nvrtc_environment()},
            check=False,
        )
