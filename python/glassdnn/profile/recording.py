"""Runs a program while the library times its calls."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from glassdnn.profile.rows import Profile, read_profile


def record(command: list[str], changes: dict[str, str]) -> tuple[Profile, int]:
    """Also returns the program's exit status, as a shell would give it."""
    # A child that outlives the program may still be adding files.
    with tempfile.TemporaryDirectory(prefix="glassdnn-", ignore_cleanup_errors=True) as folder:
        environment = {**os.environ, **changes, "GLASSDNN_PROFILE_DIR": folder}
        started = time.monotonic()
        # Descriptors stay open, as under `glassdnn run`.
        with subprocess.Popen(command, env=environment, close_fds=False) as program:
            # The terminal sends Ctrl-C to both of us, and a stopped program's profile still counts.
            interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
            terminate = signal.signal(signal.SIGTERM, lambda *_: program.terminate())
            status = program.wait()
            signal.signal(signal.SIGINT, interrupt)
            signal.signal(signal.SIGTERM, terminate)
        profile = read_profile(command, Path(folder), time.monotonic() - started)
        return profile, status if status >= 0 else 128 - status
