"""The `glassdnn` command."""

import ctypes
import io
import os
import shutil
import signal
import subprocess
import sys
from argparse import REMAINDER, ArgumentParser
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import NoReturn

from glassdnn import cache, switch, warming
from glassdnn.inference import commands as inference
from glassdnn.loading import environment_for, nvrtc_environment, open_library
from glassdnn.paths import GlassdnnError, bench_path, cudnn_wheel, library_path
from glassdnn.startup.sitecustomize import TAKES_TORCH

USAGE = """\
usage: glassdnn run COMMAND [ARGUMENT...]       run a program and its children on glassdnn
       glassdnn run --torch COMMAND ...         also take over eager PyTorch's norms and more
       glassdnn run --no-warm COMMAND ...       do not compile the common kernels on a first run
       glassdnn enable | disable                switch this Python environment over, or back
       glassdnn doctor [--json] [PROGRAM...]    examine the driver, CUDA, cuDNN and frameworks
       glassdnn profile [--html FILE] COMMAND   run a program, and time each cuDNN problem
       glassdnn bench [ARGUMENT...]             check and time problems
       glassdnn build MODEL.onnx [-o FILE]      turn an ONNX model into a portable file
       glassdnn infer MODEL [OPTION...]         run, check and time either kind of file
       glassdnn warm [--card NAME] [FILE...]    compile kernels before they are needed
       glassdnn cache [show | clear]            the cache of compiled kernels
       glassdnn --version                       print the versions and the library's path
Each has a --help."""

# As in env(1), so that scripts can tell our failures from the program's.
_EXIT_USAGE = 2
_EXIT_OUR_FAILURE = 125
_EXIT_CANNOT_EXECUTE = 126
_EXIT_NOT_FOUND = 127


def main() -> None:
    # Everything after the verb belongs to another program, which argparse would try to parse.
    try:
        match sys.argv[1:]:
            case ["-h" | "--help"] | ["run", "-h" | "--help"]:
                print(USAGE)
            case ["--version"]:
                print(_version())
            case ["run", *arguments]:
                _run(arguments)
            case ["warm", *arguments]:
                _become([str(warming.program()), *arguments], nvrtc_environment())
            case ["bench", *arguments]:
                _bench(arguments)
            case [verb, *arguments] if verb in _VERBS:
                function = _VERBS[verb]
                # Paths and commands need not be valid in the terminal's encoding.
                if isinstance(sys.stdout, io.TextIOWrapper):
                    sys.stdout.reconfigure(errors="backslashreplace")
                parser = ArgumentParser(
                    prog=f"glassdnn {verb}", description=function.__doc__, allow_abbrev=False
                )
                function(parser, arguments)
            case []:
                _fail(f"a command is missing\n{USAGE}", _EXIT_USAGE)
            case arguments:
                _fail(f"unknown command: {' '.join(arguments)}\n{USAGE}", _EXIT_USAGE)
    except GlassdnnError as error:
        _fail(str(error), _EXIT_OUR_FAILURE)
    except KeyboardInterrupt:
        _fail("interrupted", 128 + signal.SIGINT)


def _version() -> str:
    path = library_path()
    library = open_library(path)
    library.glassdnnGetVersion.restype = ctypes.c_char_p
    library.cudnnGetVersion.restype = ctypes.c_size_t
    api = library.cudnnGetVersion()
    return (
        f"glassdnn {library.glassdnnGetVersion().decode()} "
        f"(cuDNN API {api // 10000}.{api // 100 % 100}.{api % 100}) at {path}"
    )


def _run(arguments: list[str]) -> NoReturn:
    options = list(takewhile({"--torch", "--no-warm"}.__contains__, arguments))
    arguments = arguments[len(options) :]
    if arguments and arguments[0].startswith("-") and arguments[0] != "--":
        _fail(f"run has no option {arguments[0]}\n{USAGE}", _EXIT_USAGE)
    command = arguments[1:] if arguments[:1] == ["--"] else arguments
    changes = _environment_to_run("run", command, "--torch" in options)
    # A mistyped program must not cost minutes.
    if "--no-warm" not in options and shutil.which(command[0]):
        warming.before_first_run()
    _become(command, changes)


def _environment_to_run(verb: str, command: list[str], takes_torch: bool) -> dict[str, str]:
    if not command or not command[0]:
        _fail(f"{verb} needs a program to run\n{USAGE}", _EXIT_USAGE)
    library = library_path()
    # The loader only warns about a bad preload, and the program would run on NVIDIA's library.
    open_library(library)
    return environment_for(library) | ({TAKES_TORCH: "1"} if takes_torch else {})


def _bench(arguments: list[str]) -> NoReturn:
    changes = nvrtc_environment()
    if not os.environ.get("GLASSDNN_BENCH_PEER") and (peer := cudnn_wheel()):
        changes["GLASSDNN_BENCH_PEER"] = str(peer)
    _become([str(bench_path()), *arguments], changes)


def _enable(parser: ArgumentParser, arguments: list[str]) -> None:
    """Make every Python program of this environment run on glassdnn."""
    parser.parse_args(arguments)
    print(switch.enable())


def _disable(parser: ArgumentParser, arguments: list[str]) -> None:
    """Undo `glassdnn enable`."""
    parser.parse_args(arguments)
    print(switch.disable())


def _cache(parser: ArgumentParser, arguments: list[str]) -> None:
    """Show the folder, size and limit of the cache of compiled kernels, or empty it."""
    parser.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    print(cache.clear() if parser.parse_args(arguments).action == "clear" else cache.show())


def _doctor(parser: ArgumentParser, arguments: list[str]) -> NoReturn:
    """Report the GPUs, the driver, CUDA, every cuDNN and which one each framework would load, with
    a fix for each fault. The exit status is 1 if any finding is an error."""
    from glassdnn.doctor import binaries, examination, host, output  # Slow to import.

    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help="a program or library")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--no-import", action="store_true", help="import no framework: faster")
    options = parser.parse_intermixed_args(arguments)
    programs = [
        Path(name if os.path.exists(name) else shutil.which(name) or name).absolute()
        for name in options.programs
    ]
    for path in programs:
        if not os.path.isfile(path):
            parser.error(f"{path} is not a file")
        if binaries.read_binary(path) is None:
            parser.error(f"{path} is not a 64-bit program or library. For a script, name nothing.")
    enabled = switch.switch_file().exists()
    report = examination.examine(host.Host.current(), programs, not options.no_import, enabled)
    print(output.as_json(report) if options.json else output.as_text(report))
    sys.exit(1 if report.has_errors else 0)


def _profile(parser: ArgumentParser, arguments: list[str]) -> NoReturn:
    """Run a program on glassdnn, then print each problem's calls, time, engine and distance from
    the floor. The exit status is the program's."""
    from glassdnn.profile import page, recording, rows, table  # Slow to import.

    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page with a plot")
    parser.add_argument("--output", type=Path, metavar="FILE", help="write the table here")
    parser.add_argument("--torch", action="store_true", help="as for `glassdnn run`")
    parser.add_argument("command", nargs=REMAINDER, metavar="COMMAND [ARGUMENT...]")
    options = parser.parse_args(arguments)
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    changes = _environment_to_run("profile", command, options.torch)
    for path in filter(None, (options.html, options.output)):
        # Said now, because the program may run for hours.
        if os.path.isdir(path) or not os.access(
            path if os.path.exists(path) else path.parent, os.W_OK
        ):
            parser.error(f"cannot write {path}")
    try:
        profile, status = recording.record(command, changes)
    except OSError as error:
        _fail_to_start(command, error)
    if not profile.rows:
        _fail(f"there is no profile: no cuDNN call of {command[0]} reached glassdnn", status)
    rows.add_floors(profile)
    if options.output:
        _write(options.output, table.as_text(profile))
    else:
        print(table.as_text(profile), end="")
    if options.html:
        _write(options.html, page.as_html(profile))
    sys.exit(status)


_VERBS: dict[str, Callable[[ArgumentParser, list[str]], None]] = {
    "enable": _enable,
    "disable": _disable,
    "cache": _cache,
    "doctor": _doctor,
    "profile": _profile,
    "build": inference.build,
    "infer": inference.infer,
}


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise GlassdnnError(f"cannot write {path}: {error.strerror}") from error


def _become(command: list[str], changes: dict[str, str]) -> NoReturn:
    """Replace this process, so that the exit status and signals need no forwarding."""
    if sys.platform == "win32":
        # There a process cannot be replaced. Ctrl-C reaches the child too, which decides.
        signal.signal(signal.SIGINT, lambda *_: None)
        try:
            sys.exit(subprocess.call(command, env={**os.environ, **changes}))
        except OSError as error:
            _fail_to_start(command, error)
    # Python ignores these two, and an ignored signal stays ignored across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, {**os.environ, **changes})
    except OSError as error:
        _fail_to_start(command, error)


def _fail_to_start(command: list[str], error: OSError) -> NoReturn:
    status = _EXIT_NOT_FOUND if isinstance(error, FileNotFoundError) else _EXIT_CANNOT_EXECUTE
    _fail(f"cannot run {command[0]}: {error.strerror}", status)


def _fail(message: str, status: int) -> NoReturn:
    print(f"glassdnn: {message}", file=sys.stderr)
    sys.exit(status)
