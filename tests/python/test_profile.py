"""`glassdnn profile` and GLASSDNN_CHECK=nan, on the CPU device."""

import os
import re
import signal
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from glassdnn.profile.rows import read_profile
from glassdnn.profile.table import as_text
from harness import GLASSDNN, LIBRARY, check, environment, run

pytestmark = pytest.mark.usefixtures("library")

HERE = Path(__file__).parent
CPU = {"GLASSDNN_DEVICE": "cpu", "GLASSDNN_LOG": None, "GLASSDNN_BENCH_PEER": None}
BENCH = LIBRARY.parent.parent / "bin/glassdnn-bench"
SQRT = "arithmetic sqrt a=fp32:1x1x1x2"
ADD = "arithmetic add a=fp32:1x1x1x1"


def client(code):
    start = f"import os, sys, time; sys.path.insert(0, {str(HERE)!r}); from op_tensor import *\n"
    return (sys.executable, "-S", "-c", start + code)


def rows_of(output):
    rows = re.findall(r"^ +(\d.*) \| (.*)$", output, re.MULTILINE)
    return {problem: figures.split() for figures, problem in rows}


def test_counts_the_calls_of_every_process_however_it_ends():
    code = """
op_tensor(ADD, floats(1))
for _ in range(3): op_tensor(SQRT, floats(1, 2))
if os.fork() == 0:
    for _ in range(4): op_tensor(SQRT, floats(1, 2))
    os.kill(os.getpid(), 9)
os.wait()
op_tensor(ADD, floats(1))
os._exit(5)
"""
    result = run(*GLASSDNN, "profile", *client(code), env={**CPU, "GLASSDNN_THREADS": 1})
    assert (result.returncode, result.stderr) == (5, "")
    assert "calls: 9, problems: 2, processes: 2" in result.stdout
    rows = rows_of(result.stdout)
    assert {problem: row[0] for problem, row in rows.items()} == {SQRT: "7", ADD: "2"}
    calls, total, _, each, _, distance, engine = rows[SQRT]
    assert float(total) == pytest.approx(int(calls) * float(each) / 1000, abs=0.002)
    assert (float(distance) > 1, engine) == (True, "cpu/0")

    listed = check(*GLASSDNN, "bench", "--list", "-", input=result.stdout)
    assert sorted(listed.splitlines()) == [f"2 {ADD}", f"7 {SQRT}"]
    line = next(line for line in result.stdout.splitlines() if line.endswith(SQRT))
    assert check(*GLASSDNN, "bench", "--list", line) == f"7 {SQRT}\n"


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)]
)
def test_a_stopped_program_has_a_profile(number, send):
    code = "op_tensor(ADD, floats(1)); time.sleep(0.1); print(flush=True); time.sleep(20)"
    with subprocess.Popen(
        [*GLASSDNN, "profile", *client(code)],
        env=environment(**CPU),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
        # A shell's background jobs inherit SIGINT as ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        send(process.pid, number)
        assert list(rows_of(process.stdout.read())) == [ADD]
        assert process.wait() == 128 + number


def test_figures_of_engines_captures_and_untimed_calls(tmp_path):
    (tmp_path / "1.profile").write_text(
        "glassdnn profile 1\n"
        " 12 2 5 50000 cuda | conv a | engine=fast variant=3 workspace=0\n"
        " 1 0 1 900000 cuda | conv a | engine=slow variant=0 workspace=0\n"
        " 1 1 0 0 cuda | conv b | engine=fast variant=1 workspace=0\n"
        " 1 0 1 900000 cuda | conv c | engine=cut variant=0 work"
    )
    text = as_text(read_profile([], tmp_path, 1))
    assert rows_of(text) == {
        "conv a": ["13", "1.000", "100.0", "10.0", "-", "-", "fast/3", "+1"],
        "conv b": ["1", "-", "-", "-", "-", "-", "fast/1"],
    }
    assert "captured in CUDA graphs: 3." in text


def test_it_opens_with_shares_of_the_wall_time(tmp_path):
    for number, compiling, records in [
        (1, 1.5, [(0.5, "conv fwd a"), (0.25, "conv dgrad a"), (0.25, "pooling b")]),
        (2, 0.5, [(0.25, "pooling b")]),
    ]:
        lines = [
            f" 1 0 1 {seconds * 1e9:.0f} cuda | {problem} | engine=e variant=0 workspace=0\n"
            for seconds, problem in records
        ]
        head = f"glassdnn profile 1\ncompiling {compiling * 1e9:18.0f}\n"
        (tmp_path / f"{number}.profile").write_text(head + "".join(lines))
    assert as_text(read_profile([], tmp_path, 4)).splitlines()[:3] == [
        "# glassdnn's calls took 25.0% of 4.00 s of wall time, in the busiest process",
        "# by kind: conv 750.000 ms (60.0%), pooling 500.000 ms (40.0%)",
        "# compiling kernels took 1.50 s, which a cached run saves",
    ]


def test_the_wall_time_is_the_programs():
    output = check(
        *GLASSDNN, "profile", *client("op_tensor(ADD, floats(1)); time.sleep(0.5)"), env=CPU
    )
    share, wall = map(float, re.match(r"# .* took (\S+)% of (\S+) s", output).groups())
    assert (share < 50, wall >= 0.5) == (True, True)
    assert "compiling kernels took 0.00 s" in output


def test_floor_counts_bytes_and_operations():
    problem = "conv fwd x=fp32:1x4x8x8 w=fp32:2x4x1x1"
    line = check(*GLASSDNN, "bench", "--floors", problem, env=CPU).splitlines()[-1]
    moved, operations, floor, rate, _ = map(float, line.removesuffix(f" | {problem}").split())
    assert (moved, operations) == (4 * (256 + 8 + 128), 2 * 128 * 4)
    assert floor == pytest.approx(moved / rate, rel=0.01)


def test_a_floor_under_a_nanosecond_is_not_zero():
    problem = "activation fwd x=fp16:1x1x1x1"
    line = check(*GLASSDNN, "bench", "--floors", problem, env=CPU).splitlines()[-1]
    moved, _, floor, rate = map(float, line.split()[:4])
    assert floor == pytest.approx(moved / rate, rel=0.01)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_page_and_check_cover_every_family_and_keep_text_as_text(tmp_path):
    problems = [
        "conv dgrad x=fp32:1x2x4x4 w=fp32:2x2x3x3",
        "matmul a=fp32:1x4x4 b=fp32:1x4x4",
        "attention bwd q=fp16:1x1x4x8 right=0",
        "rnn wgrad cell=lstm steps=2 batch=2 inputs=3 hidden=4",
        "norm bwd x=fp32:2x8x1x1",
        "batch_norm train x=fp16:2x4x2x2",
    ]
    words = '</title></code><script>alert("é$rows")</script><img src=x>&amp;'
    files = ("--html", tmp_path / "page.html", "--output", tmp_path / "table.txt")
    program = ("env", f"WORDS={words}", "INVALID=\udcff", BENCH, *problems)
    result = run(*GLASSDNN, "profile", *files, *program, env={**CPU, "GLASSDNN_CHECK": "nan"})
    # The benchmark's outputs start as NaN, so one that was taken for an input would be reported.
    assert (result.returncode, result.stderr) == (0, "")
    rows = rows_of((tmp_path / "table.txt").read_text())
    assert {row.split()[0] for row in rows} >= {problem.split()[0] for problem in problems}
    page = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert page.text.count(words) == 2
    assert (page.tags.count("script"), page.tags.count("tr")) == (1, len(rows) + 1)
    assert page.tags.count("circle") == len(page.links) >= 4
    assert all(link.startswith("#row") for link in page.links)


def test_a_profile_folder_that_is_missing_does_not_stop_the_program(library):
    env = {**CPU, "LD_PRELOAD": library, "GLASSDNN_PROFILE_DIR": "/no/such"}
    result = run(*client("for _ in 'ab': print(op_tensor(ADD, floats(1))[0])"), env=env)
    assert result.stdout == "2.0\n2.0\n"
    assert result.stderr.count("GLASSDNN_PROFILE_DIR: No such file") == 1


@pytest.mark.parametrize(
    ("code", "findings"),
    [
        ("op_tensor(SQRT, floats(4, NAN, 9, NAN), stride=2)", []),
        (
            "for first in (4, -1, -2): op_tensor(ADD, op_tensor(SQRT, floats(first, 1)))",
            ["call 3, cudnnOpTensor, turns finite inputs into NaN in y | arithmetic sqrt"],
        ),
        (
            "a = floats(1, -3e38); op_tensor(ADD, a, a)",
            ["call 1, cudnnOpTensor, turns finite inputs into infinity in y | arithmetic add"],
        ),
        (
            "for _ in 'ab': op_tensor(ADD, floats(1), beta=1)\nop_tensor(MUL, floats(1e30))",
            [
                "call 1, cudnnOpTensor, is given NaN in y, which no checked call made "
                "| arithmetic add",
                "call 3, cudnnOpTensor, turns finite inputs into infinity in y | arithmetic mul",
            ],
        ),
    ],
)
def test_check_names_the_call_that_makes_the_first_nan(library, code, findings):
    result = run(*client(code), env={**CPU, "LD_PRELOAD": library, "GLASSDNN_CHECK": "nan"})
    assert result.returncode == 0, result.stderr
    assert re.findall("^glassdnn: (.*?) a=", result.stderr, re.MULTILINE) == findings
