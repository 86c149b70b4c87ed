"""Findings about copies of cuDNN: broken, incomplete, mixed or shadowed."""

from collections.abc import Iterator

from glassdnn.doctor.binaries import read_binary
from glassdnn.doctor.fixes import Advice, Fix
from glassdnn.doctor.host import Host
from glassdnn.doctor.inventory import (
    cudnn_wheels,
    header_version,
    labelled_version,
    main_files,
    version_in_name,
)
from glassdnn.doctor.model import Cudnn, Finding, Report, Severity

# The files that NVIDIA's main library opens, by its major version.
PARTS = {
    8: ("ops_infer", "ops_train", "cnn_infer", "cnn_train", "adv_infer", "adv_train"),
    9: (
        "graph",
        "ops",
        "cnn",
        "adv",
        "heuristic",
        "engines_precompiled",
        "engines_runtime_compiled",
    ),
}


def copy_findings(host: Host, report: Report) -> Iterator[Finding]:
    for copy in report.cudnn:
        if copy is not report.copy_at(report.glassdnn):
            is_used = any(report.copy_at(client.loads) is copy for client in report.clients)
            yield from () if copy.glassdnn else _nvidia_copy(host, copy, is_used)
        elif copy.error:
            message = f"glassdnn does not load: {copy.error}"
            yield Finding("error", "cudnn-broken", message, restore_glassdnn(host))
        elif not copy.glassdnn:
            message = f"{copy.path} is not glassdnn."
            yield Finding("error", "bad-setting", message, restore_glassdnn(host))
        elif copy.implements and copy.version[:2] > copy.implements[:2]:
            yield Finding(
                "warning",
                "overstated-version",
                f"glassdnn reports cuDNN {copy.version} but implements {copy.implements}. Clients "
                "then ask for what it lacks, and attention may fail.",
                Fix.UNSET(variable="GLASSDNN_REPORT_VERSION"),
            )
    yield from _shadowed(host, report)


def restore_glassdnn(host: Host) -> Advice:
    is_overridden = host.environ.get("GLASSDNN_LIBRARY")
    return Fix.UNSET(variable="GLASSDNN_LIBRARY") if is_overridden else Fix.INSTALL_GLASSDNN()


def is_preloaded(host: Host, copy: Cudnn) -> bool:
    return str(copy.path) in host.environ.get("LD_PRELOAD", "")


def how_to_remove(host: Host, copy: Cudnn) -> Advice:
    folder = copy.path.parent
    if is_preloaded(host, copy):
        return Fix.TAKE_OUT(path=copy.path, variable="LD_PRELOAD")
    if folder in host.folders_in(host.path_variable) and folder not in host.system_folders:
        return Fix.TAKE_OUT(path=folder, variable=host.path_variable)
    return Fix.DELETE_COPY(folder=folder)


def _nvidia_copy(host: Host, copy: Cudnn, is_used: bool) -> Iterator[Finding]:
    folder, major = copy.path.parent, copy.version[0]
    severity: Severity = "error" if is_used else "warning"
    again = Fix.REINSTALL_COPY(folder=folder)
    if wheels := cudnn_wheels(folder):
        again = Fix.REINSTALL_WHEEL(wheels=" ".join(wheels))
    if len(wheels) > 1:
        message = f"{' and '.join(wheels)} overwrite each other's files in {folder}."
        yield Finding(severity, "mixed", message, again)

    names = [host.cudnn_name(major, part) for part in PARTS.get(major, ())]
    if missing := [name for name in names if not host.find(name, [folder])]:
        yield Finding(severity, "incomplete", f"{copy.path} lacks {', '.join(missing)}.", again)
    elif copy.error and (not host.windows or read_binary(copy.path) is None):
        # A whole DLL may fail to load only because its folder is not in PATH.
        yield Finding(severity, "cudnn-broken", f"{copy.path} does not load: {copy.error}", again)

    files = [copy.path, *(folder / name for name in names)]
    if len(versions := sorted({*filter(None, map(version_in_name, files))})) > 1:
        message = f"{folder} mixes files of cuDNN {' and '.join(map(str, versions))}."
        yield Finding(severity, "mixed", message, again)
    headers = header_version(folder.parent / "include")
    if headers and len(copy.version) == 3 and headers[0] == major and headers != copy.version:
        message = f"{copy.path} is cuDNN {copy.version}, but the headers beside it are {headers}."
        yield Finding("warning", "mixed", message, again)
    # PyTorch for Windows loads all of its own parts beforehand.
    if is_used and not (host.windows and folder.parts[-2:] == ("torch", "lib")):
        yield from _stray_parts(host, copy, names)


def _stray_parts(host: Host, copy: Cudnn, names: list[str]) -> Iterator[Finding]:
    """The main file opens each part by its bare name, so another folder's may come first."""
    folder, searches = copy.path.parent, host.search_order(read_binary(copy.path))
    if host.windows and folder not in searches:
        searches.insert(0, folder)  # Then it is the program's own folder.
    for file in filter(None, (host.find(name, searches) for name in names)):
        label = labelled_version(file)
        if file.resolve().parent == copy.path.resolve().parent or label == copy.version:
            continue
        fix = Fix.PUT_FIRST(folder=folder, variable=host.path_variable)
        if host.windows and file.parent in host.system_folders:
            fix = Fix.DELETE_COPY(folder=file.parent)
        yield Finding("error", "mixed", f"{copy.path} would open {file}, of another copy.", fix)
        return


def _shadowed(host: Host, report: Report) -> Iterator[Finding]:
    """Copies that hide each other from any program with no search path of its own."""
    first: dict[int, Cudnn] = {}
    paths = (path for folder in host.search_order() for path in main_files(folder))
    for copy in filter(None, map(report.copy_at, paths)):
        winner = first.setdefault(copy.version[0], copy)
        if winner is not copy and not winner.glassdnn:
            yield Finding(
                "warning" if winner.is_older_than(copy.version) else "note",
                "shadowed",
                f"{winner.path} ({winner.version}) hides {copy.path} ({copy.version}).",
                how_to_remove(host, winner),
            )
