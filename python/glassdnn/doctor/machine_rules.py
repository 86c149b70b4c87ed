"""Findings about the driver, the compiler and the settings."""

import difflib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from glassdnn.cache import cache_folder
from glassdnn.doctor.fixes import NO_ADVICE, Advice, Fix, either
from glassdnn.doctor.host import Host
from glassdnn.doctor.model import Finding, Report

SETTINGS = tuple(
    f"GLASSDNN_{name}"
    for name in (
        *("ARCH", "BENCH_PEER", "CACHE_DIR", "CACHE_LIMIT_MIB", "CANDIDATES", "CHECK", "DEVICE"),
        *("LIBRARY", "LOG", "LOG_FILE", "MULTIPROCESSORS", "NVRTC", "NVRTC_PATH", "PRELOAD"),
        *("PROFILE_DIR", "REPORT_VERSION", "THREADS", "TIER"),
    )
)

# The first driver for each major version of CUDA.
_FIRST_DRIVER = {12: 525, 13: 580}
_OLDEST_NVRTC = (12, 1)
_STUB_DRIVER, _NO_DEVICE, _DRIVER_MISMATCH = 34, 100, 803


def machine_findings(host: Host, report: Report) -> Iterator[Finding]:
    yield from _driver(host, report)
    yield from _cards(report)
    yield from _compilers(host, report)
    yield from _settings(host)
    yield from _cache(host)
    for run in report.convolutions:
        if run.error and (setting := re.search(r"environment variable (\w+)", run.error)):
            yield Finding("error", "bad-setting", run.error, Fix.UNSET(variable=setting[1]))
        elif run.error:
            message = f"A convolution fails on {run.library}: {run.error}"
            yield Finding("error", "convolution-fails", message)


def newer_driver(major: int) -> Advice:
    return Fix.UPDATE_DRIVER(release=_FIRST_DRIVER[major]) if major in _FIRST_DRIVER else NO_ADVICE


def _driver(host: Host, report: Report) -> Iterator[Finding]:
    driver = report.driver
    if driver.error:
        message = f"The driver does not work: {driver.error}"
        yield Finding("error", "driver-broken", message, Fix.REINSTALL_DRIVER())
    elif driver.status == _STUB_DRIVER:
        message = "The CUDA library that loads is a toolkit's stub, and not the driver."
        fix = Fix.TAKE_OUT_STUBS(variable=host.path_variable)
        yield Finding("error", "driver-stub", message, fix)
    elif driver.status not in (0, _NO_DEVICE):
        message = f"The driver does not start: cuInit gives error {driver.status}."
        if driver.status == _DRIVER_MISMATCH:
            message += " Its library and its kernel module differ in version."
        yield Finding("error", "driver-broken", message, Fix.REINSTALL_DRIVER())
    elif not driver.cuda:
        message = "There is no NVIDIA driver, so glassdnn computes on the CPU."
        yield Finding("warning", "no-driver", message, Fix.INSTALL_DRIVER())
    elif not report.cards:
        message, fix = "The driver sees no GPU. nvidia-smi lists those that it knows.", NO_ADVICE
        if (visible := host.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            message = f"The driver sees no GPU, and CUDA_VISIBLE_DEVICES is '{visible}'."
            fix = Fix.UNSET(variable="CUDA_VISIBLE_DEVICES")
        yield Finding("warning", "no-gpu", message, fix)
    elif driver.cuda[0] < 12:
        message = f"The driver allows CUDA {driver.cuda}, and glassdnn needs 12."
        yield Finding("warning", "driver-too-old", message, newer_driver(12))


def _cards(report: Report) -> Iterator[Finding]:
    """The rule of the library's handle.cpp."""
    for card in report.cards if report.glassdnn else []:
        if card.capability < (7, 5) or card.capability[0] == 10:
            message = (
                f"Expect glassdnn to be slower than cuDNN on the {card.name}, "
                "for which it has no tuned kernels of its own."
            )
            yield Finding("note", "slower-card", message)


def _compilers(host: Host, report: Report) -> Iterator[Finding]:
    if host.environ.get("GLASSDNN_NVRTC") and (error := report.nvrtc[0].error):
        message = f"GLASSDNN_NVRTC names a library that does not load: {error}"
        yield Finding("error", "bad-setting", message, Fix.UNSET(variable="GLASSDNN_NVRTC"))
    if not report.driver.cuda:
        return
    newest = report.driver.cuda[0]
    for toolkit in report.toolkits:
        if toolkit.version and toolkit.version[0] > newest:
            yield Finding(
                "warning",
                "toolkit-too-new",
                f"{toolkit.path} is CUDA {toolkit.version}, whose programs the driver cannot run.",
                newer_driver(toolkit.version[0]),
            )
    usable = [
        each
        for each in report.nvrtc
        if each.version and each.version >= _OLDEST_NVRTC and each.version[0] <= newest
    ]
    for card in report.cards if report.glassdnn and newest >= 12 else []:
        architecture = 10 * card.capability[0] + card.capability[1]
        if not any(min(each.architectures, default=0) <= architecture for each in usable):
            yield Finding(
                "warning",
                "no-nvrtc",
                f"No NVRTC suits both the driver and the {card.name}. glassdnn compiles with it.",
                Fix.INSTALL_NVRTC(),
            )


def _settings(host: Host) -> Iterator[Finding]:
    for name in sorted(host.environ):
        if name.startswith("GLASSDNN_") and "_TEST" not in name and name not in SETTINGS:
            close = difflib.get_close_matches(name, SETTINGS, n=1, cutoff=0.8)
            fix = Fix.RENAME(variable=name, name=close[0]) if close else Fix.UNSET(variable=name)
            yield Finding("warning", "unknown-setting", f"{name} is not a setting.", fix)


def _cache(host: Host) -> Iterator[Finding]:
    folder = cache_folder(host.environ)
    if folder is None:
        return
    existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not (os.path.isdir(existing) and os.access(existing, os.W_OK)):
        message = f"The cache {folder} cannot be written, so each run compiles its kernels."
        yield Finding("warning", "cache-unwritable", message, Fix.SET_CACHE())
    elif not host.windows and existing == folder and _others_can_write(folder):
        message = f"Other users can write the cache {folder}, so each run compiles its kernels."
        is_mine = folder.stat().st_uid == os.geteuid()
        fix = either(Fix.PROTECT(folder=folder) if is_mine else NO_ADVICE, Fix.SET_CACHE())
        yield Finding("warning", "cache-unsafe", message, fix)


def _others_can_write(folder: Path) -> bool:
    """The rule of the library's platform.cpp."""
    status = folder.stat()
    is_shared = bool(status.st_mode & (stat.S_IWGRP | stat.S_IWOTH))
    return is_shared or status.st_uid not in (0, os.geteuid())
