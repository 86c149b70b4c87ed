"""What glassdnn's log shows. Old clients import this, so it must suit Python 3.8."""

import os
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def served(*problems):
    """Requires that glassdnn runs each kind of problem inside the block.

    It gives a list, which holds the calls' lines afterwards.
    """
    log = Path(os.environ["GLASSDNN_LOG_FILE"])
    start = log.stat().st_size
    calls = []
    yield calls
    calls += [line for line in log.read_bytes()[start:].decode().splitlines() if "engine=" in line]
    assert calls, "glassdnn served no call"
    for problem in problems:
        assert any(f"| {problem} " in call for call in calls), f"no {problem} in {calls}"
