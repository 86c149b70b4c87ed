"""`make compare-headers`, with made-up releases of cuDNN in a folder that serves as pip's index."""

import sys
from zipfile import ZipFile

import pytest
from compare_headers import our_parts
from harness import ROOT, run

OURS = """
#include <cuda_runtime_api.h>
#define CUDNN_LIMIT 8
typedef enum { CUDNN_RED = 0, CUDNN_GREEN = 1 } cudnnColor_t;
typedef struct { int count; float time; } cudnnResult_t;
int cudnnPaint(cudaStream_t stream, cudnnColor_t color);
int cudnnErase(void);
"""
NEWER = """
#include <cuda_runtime_api.h>
#define CUDNN_LIMIT 9
#define CUDNN_NAME "new"
#define CUDNN_EMPTY
typedef enum { CUDNN_RED = 0, CUDNN_GREEN = 2, CUDNN_BLUE } cudnnColor_t;
enum cudnnShade { CUDNN_DARK = 7 };
typedef struct { int count; int spare[2][3]; float time; } cudnnResult_t;
int cudnnPaint(cudaStream_t stream, cudnnColor_t color, double alpha);
"""
REPORT = """\
Compared with nvidia_cudnn_cu13-9.100.0.1-py3-none-any.whl
Lacking: 7
  enumerator CUDNN_BLUE: cudnnColor_t 3
  enumerator CUDNN_DARK: cudnnShade 7
  field cudnnResult_t.spare: int [2][3] at 4
  function cudnnBrush: void (long)
  header cudnn_brush.h
  macro CUDNN_NAME: char [4] new
  sub-library libcudnn_brush
Different: 5
  enumerator CUDNN_GREEN: cudnnColor_t 2, but ours is cudnnColor_t 1
  field cudnnResult_t.time: float at 28, but ours is float at 4
  function cudnnPaint: int (CUstream_st*, cudnnColor_t, double), but ours is int (CUstream_st*, \
cudnnColor_t)
  layout cudnnResult_t: 32 bytes aligned to 4, but ours is 8 bytes aligned to 4
  macro CUDNN_LIMIT: int 9, but ours is int 8
Only ours: 1
  function cudnnErase
"""


def publish(folder, version, headers, parts=()):
    stem = f"nvidia_cudnn_cu13-{version}"
    with ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: nvidia-cudnn-cu13\nVersion: {version}\n"
        wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        for name, text in headers.items():
            for suffix in (".h", "_v9.h"):
                wheel.writestr(f"nvidia/cudnn/include/{name}{suffix}", text)
        for part in [*our_parts(), *parts]:
            wheel.writestr(f"nvidia/cudnn/lib/libcudnn_{part}.so.9", "")
    return wheel.filename


@pytest.fixture
def compare(tmp_path):
    (tmp_path / "cudnn.h").write_text(OURS)
    command = (sys.executable, ROOT / "scripts/compare_headers.py", "--include", tmp_path)
    env = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": tmp_path}
    return lambda *arguments: run(*command, *arguments, env=env)


def test_lists_what_the_newest_release_adds_and_changes(compare, tmp_path):
    publish(tmp_path, "9.99.0.1", {"cudnn": OURS})
    headers = {"cudnn": NEWER, "cudnn_brush": "void cudnnBrush(long width);"}
    publish(tmp_path, "9.100.0.1", headers, ["brush"])
    result = compare()
    assert (result.returncode, result.stdout) == (1, REPORT), result.stderr


def test_succeeds_when_nothing_is_lacking(compare, tmp_path):
    result = compare(publish(tmp_path, "9.1", {"cudnn": OURS.replace("int cudnnErase(void);", "")}))
    assert result.returncode == 0
    assert "Lacking: 0\nDifferent: 0\nOnly ours: 1\n" in result.stdout


@pytest.mark.parametrize(
    ("headers", "cause"),
    [({}, "no cuDNN headers"), ({"cudnn": "int cudnnPaint(cudaNew_t x);"}, "cudaNew_t")],
)
def test_says_when_it_cannot_compare(compare, tmp_path, headers, cause):
    result = compare(publish(tmp_path, "9.1", headers))
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
