"""The report as text and as JSON."""

import dataclasses
import json
from pathlib import Path

from glassdnn.doctor.model import Client, Convolution, Cudnn, Report, Version


def as_json(report: Report) -> str:
    return json.dumps({"format": 1, "ok": not report.has_errors, **_fields(report)}, indent=2)


def as_text(report: Report) -> str:
    driver = report.driver
    release = f"{driver.release}, " if driver.release else ""
    sections = {
        "GPUs": [
            f"{card.name}, compute capability {card.capability}, {card.memory_mib} MiB"
            for card in report.cards
        ],
        "Driver": [f"{release}allows CUDA up to {driver.cuda}"] if driver.cuda else [],
        "Toolkits": [f"{each.version or '?'} at {each.path}" for each in report.toolkits],
        "NVRTC": [f"{each.version or '?'} at {each.path}" for each in report.nvrtc],
        "cuDNN": [_copy_line(copy) for copy in report.cudnn],
        "Clients": [_client_line(client, report) for client in report.clients],
        "Enabled": ["yes, for this Python environment" if report.enabled else "no"],
        "Convolution": [_convolution_line(run) for run in report.convolutions],
    }
    lines = [
        f"{'' if index else title:13}{line}"
        for title, entries in sections.items()
        for index, line in enumerate(entries or ["none"])
    ]
    for finding in report.findings:
        lines += ["", f"{finding.severity} [{finding.code}]: {finding.message}"]
        lines += [f"  fix: {finding.fix}"] if finding.fix else []
    severities = [finding.severity for finding in report.findings]
    verdict = f"errors: {severities.count('error')}, warnings: {severities.count('warning')}"
    return "\n".join([*lines, "", verdict])


def _copy_line(copy: Cudnn) -> str:
    kind = " (glassdnn)" if copy.glassdnn else f" for CUDA {copy.cuda}" if copy.cuda else ""
    return f"{copy.version}{kind} at {copy.path}"


def _client_line(client: Client, report: Report) -> str:
    title = " ".join(filter(None, [client.name, client.version]))
    title += f" for CUDA {client.cuda}" if client.cuda else ""
    if not client.needs:
        return f"{title} {'needs' if client.version else 'links'} no cuDNN"
    copy = report.copy_at(client.loads)
    verb = "loads" if client.seen else "would load"
    return f"{title} needs cuDNN {client.needs}, and {verb} {_copy_line(copy) if copy else 'none'}"


def _convolution_line(run: Convolution) -> str:
    return f"{'fails' if run.error else f'right on {run.device}'} with {run.library}"


def _fields(record: object) -> dict[str, object]:
    return {name: _plain(value) for name, value in vars(record).items()}


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return _fields(value)
    if isinstance(value, list):
        return [_plain(entry) for entry in value]
    return str(value) if isinstance(value, Path | Version) else value
