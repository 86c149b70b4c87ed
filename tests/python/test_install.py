"""Installing the source distribution gives a package that works away from the source tree."""

import sys

import pytest
from harness import ROOT, check


@pytest.mark.slow
def test_pip_install(client, tmp_path):
    site = tmp_path / "site"
    # Optimizing would only make the test slower.
    unoptimized = "--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"
    offline = ("--no-index", "--no-build-isolation", "--disable-pip-version-check")
    install = (sys.executable, "-m", "pip", "install", *offline, unoptimized, "--target", site)
    pack = f"from scikit_build_core.build import build_sdist; build_sdist({str(tmp_path)!r})"
    check(sys.executable, "-c", pack, cwd=ROOT)
    check(*install, *tmp_path.glob("*.tar.gz"), timeout=1800)

    package = site / "glassdnn"
    command = site / "bin/glassdnn"
    elsewhere = {"env": {"PYTHONPATH": site, "GLASSDNN_LIBRARY": None}, "cwd": tmp_path}
    assert check(command, "--version", **elsewhere).endswith(f"at {package}/lib/libcudnn.so.9\n")
    assert check(command, "run", client, **elsewhere) == "92900"
    assert "usage" in check(command, "bench", "--help", **elsewhere).lower()
    check("cc", "-fsyntax-only", "-x", "c", package / "include/glassdnn.h")
    layer = (package / "bin/glassdnn-bench", "--peer", "", "softmax fwd x=fp32:2x3")
    check(command, "profile", "--html", "page.html", *layer, **elsewhere)
    assert "softmax fwd" in (tmp_path / "page.html").read_text(encoding="utf-8")
