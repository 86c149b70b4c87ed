"""NVIDIA's variables for logging."""

import re
import sys

import pytest
from harness import ROOT, run

# One call computes and one fails.
PROGRAM = """
from op_tensor import *
op_tensor(SQRT, floats(9))
cudnn.cudnnBackendFinalize(None)
import os; print(os.getpid())
"""
CALL, ERROR = "cudnnOpTensor", "cudnnBackendFinalize"


@pytest.fixture
def logged(library):
    def logged(**variables):
        env = {"LD_PRELOAD": library, "GLASSDNN_DEVICE": "cpu", **variables}
        result = run(sys.executable, "-S", "-c", PROGRAM, env=env, cwd=ROOT / "tests/python")
        assert result.returncode == 0, result.stderr
        return result

    return logged


def functions(text):
    return re.findall(r"^glassdnn: (cudnn\w+)", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"CUDNN_LOGDEST_DBG": "stderr"}, []),
        ({"CUDNN_LOGLEVEL_DBG": 0}, []),
        ({"CUDNN_LOGLEVEL_DBG": 1}, [ERROR]),
        ({"CUDNN_LOGLEVEL_DBG": 2, "CUDNN_LOGDEST_DBG": "stderr"}, [ERROR]),
        ({"CUDNN_LOGLEVEL_DBG": 3}, [CALL, ERROR]),
        ({"CUDNN_LOGLEVEL_DBG": 99}, [CALL, ERROR]),
        ({"CUDNN_LOGLEVEL_DBG": -1}, []),
        ({"CUDNN_LOGLEVEL_DBG": "all"}, []),
        ({"CUDNN_LOGLEVEL_DBG": 3, "CUDNN_LOGDEST_DBG": "NULL"}, []),
        ({"CUDNN_LOGERR_DBG": 1}, [ERROR]),
        ({"CUDNN_LOGWARN_DBG": 1}, [ERROR]),
        ({"CUDNN_LOGINFO_DBG": 1}, [CALL, ERROR]),
        ({"CUDNN_LOGINFO_DBG": 1, "CUDNN_LOGLEVEL_DBG": 0}, []),
        ({"CUDNN_LOGLEVEL_DBG": 3, "GLASSDNN_LOG": 0}, []),
        (
            {"CUDNN_LOGLEVEL_DBG": 1, "CUDNN_LOGDEST_DBG": "stdout", "GLASSDNN_LOG": 1},
            [CALL, ERROR],
        ),
    ],
)
def test_levels(logged, variables, expected):
    assert functions(logged(**variables).stderr) == expected


def test_standard_output(logged):
    result = logged(CUDNN_LOGLEVEL_DBG=1, CUDNN_LOGDEST_DBG="stdout")
    assert (functions(result.stdout), result.stderr) == ([ERROR], "")


def test_a_file_is_started_afresh(logged, tmp_path):
    (tmp_path / "log").write_text("glassdnn: cudnnEarlier\n")
    assert logged(CUDNN_LOGLEVEL_DBG=3, CUDNN_LOGDEST_DBG=tmp_path / "log").stderr == ""
    assert functions((tmp_path / "log").read_text()) == [CALL, ERROR]


def test_a_files_name_takes_the_date_and_the_process(logged, tmp_path):
    process = int(logged(CUDNN_LOGLEVEL_DBG=1, CUDNN_LOGDEST_DBG=tmp_path / "%Y_%i_%%i").stdout)
    (file,) = tmp_path.iterdir()
    assert re.fullmatch(rf"2\d\d\d_{process}_%i", file.name)


def test_a_file_that_cannot_be_opened_gives_way_to_standard_error(logged):
    said = logged(CUDNN_LOGLEVEL_DBG=1, CUDNN_LOGDEST_DBG="/no/such/log").stderr
    assert "cannot open CUDNN_LOGDEST_DBG /no/such/log" in said
    assert functions(said) == [ERROR]
