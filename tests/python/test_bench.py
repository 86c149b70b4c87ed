"""`glassdnn bench`, on the CPU device and, where there is one, on the GPU."""

import re
from pathlib import Path

import pytest
from harness import GLASSDNN, LIBRARY, ROOT, check, run

CONVOLUTION = "conv fwd x=fp32:1x4x64x64 w=fp32:8x4x1x1"
SOFTMAX = "softmax fwd x=fp32:16x10"
EVERY_KIND = Path(__file__).with_name("bench_problems.txt")


def bench(*arguments, peer="", env=None, **options):
    settings = {"GLASSDNN_DEVICE": "cpu", "GLASSDNN_LOG": None, **(env or {})}
    return run(*GLASSDNN, "bench", "--peer", peer, *arguments, env=settings, **options)


def output_of(*arguments, **options):
    result = bench(*arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def rows_of(output):
    """The table's figures by problem, for a run without --candidates."""
    rows = re.findall(r"^ *(~?\d.*?)  ([a-z][a-z0-9_]* .*=.*)$", output, re.MULTILINE)
    return {problem: figures.replace("~", "").split() for figures, problem in rows}


@pytest.fixture(scope="module")
def faulty(library, tmp_path_factory):
    path = tmp_path_factory.mktemp("faulty") / "libfaulty.so"
    source = Path(__file__).with_name("faulty_cudnn.c")
    flags = ["-shared", "-fPIC", f"-I{ROOT}/include", f'-DLIBRARY="{library}"']
    linking = ["-Wl,--no-as-needed", library, f"-Wl,-rpath,{library.parent}", "-lm", "-ldl"]
    check("cc", *flags, source, *linking, "-o", path)
    return path


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_every_kind_of_problem_is_right(device):
    result = bench("--host-time", EVERY_KIND, peer=LIBRARY, env={"GLASSDNN_DEVICE": device})
    if "no NVIDIA driver or no GPU" in result.stderr:
        pytest.skip("needs a GPU")
    assert result.returncode == 0, result.stdout + result.stderr
    rows = rows_of(result.stdout)
    assert len(rows) == len(output_of("--list", EVERY_KIND).splitlines()) > 20
    for time, peer, _, _, host, peer_host, _, _, error, _ in rows.values():
        assert min(map(float, (time, peer, host, peer_host))) > 0
        assert float(error) < 3e-3


def test_the_recorded_networks_are_problem_files():
    paths = sorted(ROOT.glob("bench/networks/*.txt"))
    assert paths
    for path in paths:
        _title, *recorded = path.read_text().splitlines()
        assert len(output_of("--list", path).splitlines()) == len(recorded)


def test_total_weighs_each_problem_by_its_count():
    output = output_of(f"300 {CONVOLUTION}", f"1000 {SOFTMAX}")
    total = sum(float(row[0]) * int(row[-1]) for row in rows_of(output).values()) / 1000
    assert float(re.search(r"take (\S+) ms on 2 of 2", output)[1]) == pytest.approx(total, abs=0.07)


def test_candidates_lists_every_legacy_algorithm():
    line = output_of("--legacy", "--candidates", CONVOLUTION).split(CONVOLUTION)[1]
    assert sorted(re.findall(r" (\d):~?\d", line)) == list("01234567")


def test_skipped_engine_is_not_timed():
    line = output_of("--legacy", "--candidates", "--skip", 3, CONVOLUTION).split(CONVOLUTION)[1]
    assert sorted(re.findall(r" (\d):~?\d", line)) == list("0124567")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("all wrong", "y has error 1.0e-03"),
        ("one wrong", "y is up to 0.01 from another engine's"),
        ("unwritten", "1 of y's 32768 elements are unwritten"),
        ("second call", "other bits on another run"),
        ("replay", "other bits on another run"),
        ("status", "CUDNN_STATUS_EXECUTION_FAILED"),
        ("crash", "left out after a crash: Aborted"),
    ],
)
def test_fault_is_reported_and_the_rest_still_runs(faulty, fault, message):
    settings = {"GLASSDNN_LIBRARY": faulty, "FAULT": fault}
    before = "softmax bwd x=fp32:4x4"
    result = bench(before, CONVOLUTION, SOFTMAX, peer=LIBRARY, env=settings)
    assert result.returncode == 1, result.stdout + result.stderr
    assert message in result.stdout
    assert list(rows_of(result.stdout)) == [before, SOFTMAX]
    assert result.stdout.count(f"  {before}") == 1
    assert "on 2 of 3 problems" in result.stdout


def test_wrong_peer_is_not_timed_and_is_no_fault_of_ours(faulty):
    output = output_of(CONVOLUTION, peer=faulty, env={"FAULT": "all wrong"})
    assert "the peer has no result: y has error" in output
    assert rows_of(output)[CONVOLUTION][1] == "-"


@pytest.mark.parametrize(
    ("suite", "problems", "calls"),
    [
        ("resnet50-bf16", 68, 3 * 53 - 1),
        ("resnet50-tf32", 68, 3 * 53 - 1),
        ("resnet50-batch1", 23, 53),
        ("vgg16-fp16", 26, 3 * 13 - 1),
        ("vgg16-fp32", 18, 3 * 10),
        ("unusual-conv", 46, 46),
        ("batch-norm", 20, 20),
        ("memory-bound", 42, 42),
        ("classic", 24, 24),
    ],
)
def test_suite_has_all_its_layers_and_lists_as_a_file(suite, problems, calls):
    listing = output_of("--list", suite)
    counts = [int(line.split()[0]) for line in listing.splitlines()]
    assert (len(counts), sum(counts)) == (problems, calls)
    assert output_of("--list", "-", input=listing) == listing


@pytest.mark.parametrize(
    ("suite", "kinds", "layers"),
    [
        ("conv", {"conv"}, 200),
        ("depthwise", {"conv"}, 30),
        ("attention", {"attention"}, 60),
        ("norm", {"batch_norm", "norm"}, 60),
        ("pooling", {"pooling"}, 30),
        ("rnn", {"rnn"}, 30),
    ],
)
def test_the_seed_picks_a_sampled_suites_problems(suite, kinds, layers):
    listings = [output_of("--list", f"sampled-{suite}", "--seed", seed) for seed in (7, 7, 8)]
    assert listings[0] == listings[1] == output_of("--list", "-", input=listings[0])
    first, _, other = (set(listing.splitlines()) for listing in listings)
    assert {line.split()[1] for line in first} == kinds
    assert sum("attention bwd" not in line for line in first) == layers
    assert len(first & other) < layers / 2


def test_the_summary_has_the_share_behind_the_peer_and_the_worst_case(faulty):
    other = "conv fwd x=fp32:1x2x64x64 w=fp32:8x2x1x1"
    slow = {"FAULT": "slow"}
    behind = output_of(CONVOLUTION, other, peer=LIBRARY, env={**slow, "GLASSDNN_LIBRARY": faulty})
    assert "2 of 2 problems (100%) are under 0.95x" in behind
    ahead = output_of(CONVOLUTION, other, peer=faulty, env=slow)
    assert "0 of 2 problems (0%) are under 0.95x" in ahead
    speedups = {line: float(row[2]) for line, row in rows_of(ahead).items()}
    lowest, line = re.search("the lowest speedup is (.*), on (.*)", ahead).groups()
    assert speedups[line] == min(speedups.values()) == pytest.approx(float(lowest), rel=0.02)


def test_every_match_must_hold():
    assert output_of("--list", "vgg16-fp16", "--match", "wgrad", "--match", "14x14") == (
        "3 conv wgrad x=fp16:64x512x14x14:nhwc w=fp16:512x512x3x3:nhwc pad=1x1\n"
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_file_may_have_comments_counts_capitals_and_a_byte_order_mark(tmp_path, newline):
    lines = [
        "\ufeff# layers",
        "",
        f"  2\t{CONVOLUTION}  # 1 | 1",
        SOFTMAX.title(),
        CONVOLUTION.upper(),
    ]
    (tmp_path / "layers.txt").write_bytes(newline.join(lines).encode())
    assert output_of("--list", tmp_path / "layers.txt") == f"3 {CONVOLUTION}\n1 {SOFTMAX}\n"


def test_log_is_a_problem_file(tmp_path):
    log = tmp_path / "log"
    line = "conv wgrad x=bf16:2x8x5x5:nhwc w=bf16:8x8x3x3:nhwc pad=1x1"
    output_of(line, env={"GLASSDNN_LOG": 2, "GLASSDNN_LOG_FILE": log})
    calls = log.read_text().count("cudnnBackendExecute")
    assert output_of("--list", log) == f"{calls} {line}\n"


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ([], "", "nothing to run"),
        (["resnet"], "", "no suite (resnet50-bf16, "),
        (["-"], f"{SOFTMAX}\nconv fwd x=fp32:1x1x4x4 w=fp8:1x1x1x1", "stdin:2: in 'w=fp8"),
        (["-"], f"0 {SOFTMAX}", "stdin:1: count 0"),
        (["-"], "# nothing", "stdin has no problem lines"),
        (["-"], SOFTMAX.encode("utf-16-le").decode(), "save it as UTF-8"),
        ([ROOT], "", "Is a directory"),
        ([SOFTMAX, "--match", "conv"], "", "no problem matches"),
        ([SOFTMAX, "--timeout", "soon"], "", "--timeout: 'soon' is not an integer"),
        (["sampled-rnn", "--seed", "x"], "", "--seed: 'x' is not an integer"),
        ([SOFTMAX, "--fast"], "", "--fast"),
        ([SOFTMAX, "--peer", "/no/such.so"], "", "/no/such.so"),
    ],
)
def test_bad_usage_names_the_cause(arguments, text, message):
    result = bench(*arguments, input=text)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_peer_is_refused_under_a_preloaded_library(library):
    result = bench(SOFTMAX, peer=library, env={"LD_PRELOAD": library})
    assert result.returncode == 2
    assert "would take the peer's calls" in result.stderr
