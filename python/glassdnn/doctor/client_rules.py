"""Findings about a framework or a program."""

from collections.abc import Iterator

from glassdnn.doctor.copy_rules import how_to_remove, is_preloaded
from glassdnn.doctor.fixes import NO_ADVICE, Advice, Fix, either
from glassdnn.doctor.host import Host
from glassdnn.doctor.inventory import cudnn_wheels
from glassdnn.doctor.machine_rules import newer_driver
from glassdnn.doctor.model import Client, Cudnn, Finding, Report, Version


def client_findings(host: Host, client: Client, report: Report) -> Iterator[Finding]:
    if client.error:
        yield Finding("error", "import-fails", f"{client.name} fails to import: {client.error}")
    if client.cuda:
        yield from _cuda(client.name, client.cuda, report)
    if client.needs:
        yield from _with_glassdnn(client, client.needs, report)
        yield from _with_its_cudnn(host, client, client.needs, report)
    elif client.version and not client.cuda and report.cards:
        message = f"This build of {client.name} has no CUDA."
        fix = Fix.BUILD_WITH_CUDA(client=client.name)
        if host.windows and client.name in ("TensorFlow", "JAX"):
            message, fix = f"{message} Its current builds for CUDA need Linux.", NO_ADVICE
        yield Finding("note", "cpu-build", message, fix)


def _cuda(name: str, cuda: Version, report: Report) -> Iterator[Finding]:
    driver = report.driver.cuda
    if driver and report.cards and cuda[0] > driver[0]:
        yield Finding(
            "error",
            "driver-too-old",
            f"{name} is built for CUDA {cuda}, but the driver allows {driver}.",
            either(newer_driver(cuda[0]), Fix.BUILD_FOR_CUDA(client=name, cuda=driver[0])),
        )
    for card in report.cards:
        # CUDA 13 drops what came before Turing, and 12.8 adds Blackwell. A driver can compile for
        # a newer card from PTX, where a build has any.
        message = f"{name} is built for CUDA {cuda}, which lacks the {card.name}."
        if cuda[0] >= 13 and card.capability < (7, 5):
            fix = Fix.BUILD_FOR_CUDA(client=name, cuda="12.6")
            yield Finding("error", "card-too-old", message, fix)
        elif card.capability[0] >= 10 and cuda != (12,) and cuda < (12, 8):
            fix = Fix.BUILD_FOR_CUDA(client=name, cuda="12.8 or later")
            yield Finding("warning", "card-too-new", message, fix)


def _with_glassdnn(client: Client, needs: Version, report: Report) -> Iterator[Finding]:
    ours = report.glassdnn_for(needs[0]) or report.copy_at(report.glassdnn)
    implements = ours.implements if ours else None
    said, fix = f"{client.name} needs cuDNN {needs}", NO_ADVICE
    if implements:
        fix = Fix.BUILD_FOR_CUDNN(client=client.name, newest=Version(implements[:2]))
    if needs[0] < 7:
        yield Finding("warning", "old-cudnn", f"{said}. glassdnn replaces cuDNN 7 to 9.", fix)
    if not ours or not implements:
        return
    # To report a newer version would only move the failure into the first new operation.
    if needs[:2] > implements[:2]:
        message = f"{said}, but glassdnn implements {implements}."
    elif ours.is_older_than(needs):
        message = f"{said}, but glassdnn is told to report {ours.version}."
        fix = Fix.UNSET(variable="GLASSDNN_REPORT_VERSION")
    else:
        return
    is_used = report.copy_at(client.loads) is ours
    yield Finding("error" if is_used else "note", "newer-than-glassdnn", message, fix)


def _with_its_cudnn(
    host: Host, client: Client, needs: Version, report: Report
) -> Iterator[Finding]:
    loaded = report.copy_at(client.loads)
    choices = _how_to_get(host, client, needs, report), _how_to_switch(host, needs, report)
    # NVIDIA's old libraries predate today's cards.
    fix = either(*(choices if needs[0] >= 9 else reversed(choices)))
    if loaded is None:
        message = f"{client.name} would not find {host.cudnn_name(needs[0])}."
        yield Finding("error", "cudnn-not-found", message, fix)
        return
    if loaded.glassdnn:
        return
    own = report.copy_at(host.find(host.cudnn_name(needs[0]), client.own_folders))
    if own is None or own is loaded or own.path.parent not in client.searches:
        own = None
    elif _suits(host, own, client, needs):
        fix = how_to_remove(host, loaded)
    said = f"{client.name} would load {loaded.path}, which is cuDNN {loaded.version}"
    if loaded.is_older_than(needs):
        yield Finding("error", "cudnn-too-old", f"{said}, but it needs {needs}.", fix)
    elif loaded.cuda and client.cuda and loaded.cuda != client.cuda[0]:
        message = f"{said} for CUDA {loaded.cuda}, but it is built for CUDA {client.cuda}."
        yield Finding("warning", "cudnn-other-cuda", message, fix)
    elif own and _suits(host, own, client, needs):
        yield Finding("warning", "shadowed", f"{said}, in the place of its own {own.path}.", fix)


def _suits(host: Host, copy: Cudnn, client: Client, needs: Version) -> bool:
    # A DLL may fail to load only because its folder is not in PATH.
    is_sound = not copy.glassdnn and (host.windows or not copy.error)
    is_right = copy.version[0] == needs[0] and not copy.is_older_than(needs)
    return is_sound and is_right and (not client.cuda or copy.cuda in (None, client.cuda[0]))


def _how_to_get(host: Host, client: Client, needs: Version, report: Report) -> Advice:
    loaded, variable = report.copy_at(client.loads), host.path_variable
    cuda = client.cuda[0] if client.cuda else 12
    wheel = f"nvidia-cudnn-cu{cuda}>={needs},<{needs[0] + 1}"
    if loaded and is_preloaded(host, loaded):
        return how_to_remove(host, loaded)
    # The wheels for CUDA 12 and 13 would overwrite each other.
    if loaded and (wheels := cudnn_wheels(loaded.path.parent)):
        return Fix.SWAP_WHEELS(wheels=" ".join(wheels), wheel=wheel)
    if client.loads and client.loads.parent in client.searches_first:
        return Fix.REPLACE_COPY(folder=client.loads.parent, version=needs, cuda=cuda)
    if found := next((copy for copy in report.cudnn if _suits(host, copy, client, needs)), None):
        return Fix.PUT_FIRST(folder=found.path.parent, variable=variable)
    if needs[0] < 8:
        return Fix.INSTALL_ARCHIVE(major=needs[0], variable=variable)
    if not loaded and client.own_folders and client.own_folders[-1] in client.searches:
        return Fix.INSTALL_WHEEL(wheel=wheel)
    return Fix.INSTALL_WHEEL_IN_PATH(wheel=wheel, variable=variable)


def _how_to_switch(host: Host, needs: Version, report: Report) -> Advice:
    ours = report.glassdnn_for(needs[0])
    if host.windows or not ours or not ours.implements:
        return NO_ADVICE
    return NO_ADVICE if needs[:2] > min(ours.version, ours.implements)[:2] else Fix.RUN()
