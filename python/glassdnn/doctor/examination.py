"""The doctor's steps, in order."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import get_args

from glassdnn.doctor import clients, inventory
from glassdnn.doctor.client_rules import client_findings
from glassdnn.doctor.copy_rules import copy_findings, restore_glassdnn
from glassdnn.doctor.host import Host, distinct
from glassdnn.doctor.machine_rules import machine_findings
from glassdnn.doctor.model import Convolution, Cudnn, Finding, Report, Severity
from glassdnn.loading import nvrtc_environment
from glassdnn.paths import GlassdnnError, library_path, old_libraries


def examine(host: Host, programs: list[Path], imports: bool, enabled: bool) -> Report:
    report = Report(enabled=enabled)
    findings = []
    try:
        report.glassdnn = library_path()
    except GlassdnnError as error:
        fix = restore_glassdnn(host)
        findings.append(Finding("warning", "no-glassdnn", str(error), fix))
    report.driver, report.cards = inventory.find_driver(host)
    report.toolkits = inventory.find_toolkits(host)

    preloaded = _preloaded(host)
    ours = [report.glassdnn, *old_libraries(report.glassdnn)] if report.glassdnn else []
    in_python = preloaded + (ours if enabled else [])
    report.clients = clients.find_frameworks(host, in_python, imports)
    report.clients += [clients.examine_program(host, path, preloaded) for path in programs]

    folders = inventory.library_folders(host, report.toolkits)
    for client in report.clients:
        folders += [*client.own_folders, *client.searches]
    folders = distinct(folders)
    report.nvrtc = inventory.find_nvrtc(host, [*host.folders_in("GLASSDNN_NVRTC_PATH"), *folders])
    loaded = [client.loads for client in report.clients if client.loads]
    paths = [path for folder in folders for path in inventory.main_files(folder)]
    # Our libraries for old versions matter only to a client that needs one.
    needed = {host.cudnn_name(client.needs[0]) for client in report.clients if client.needs}
    unneeded = [path for path in ours[1:] if path.name not in needed]
    paths = [
        path
        for path in distinct([*ours, *paths, *loaded, *preloaded])
        if path.resolve() not in unneeded
    ]
    report.cudnn = [inventory.examine_cudnn(host, path) for path in paths]

    # Where no client has a copy, try the one that a new program would get.
    usual = host.find(host.cudnn_name(9), host.search_order())
    chosen = [report.glassdnn, *loaded] if loaded else [report.glassdnn, usual]
    for path in distinct(filter(None, chosen)):
        if (copy := report.copy_at(path)) and _can_run(copy, report):
            report.convolutions.append(_convolve(host, path))

    findings += [*machine_findings(host, report), *copy_findings(host, report)]
    for client in report.clients:
        findings += client_findings(host, client, report)
    order = get_args(Severity)
    report.findings = sorted(dict.fromkeys(findings), key=lambda each: order.index(each.severity))
    return report


def _can_run(copy: Cudnn, report: Report) -> bool:
    """A driver that is too old for glassdnn is no error for those who stay on NVIDIA's library."""
    if copy.error or not report.cards:
        return copy.glassdnn
    return not copy.glassdnn or (report.driver.cuda or ()) >= (12,)


def _convolve(host: Host, library: Path) -> Convolution:
    host = replace(host, environ={**host.environ, **nvrtc_environment(host.environ)})
    answer = host.probe("convolution", library)
    return Convolution(library, answer.get("device"), answer.get("error"))


def _preloaded(host: Host) -> list[Path]:
    names = [] if host.windows else re.split("[ :]", host.environ.get("LD_PRELOAD", ""))
    paths = (Path(name) for name in names if Path(name).name.startswith("libcudnn.so"))
    return [path.absolute() for path in paths if os.path.isfile(path)]
