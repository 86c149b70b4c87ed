"""`glassdnn build` and `glassdnn infer`."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from glassdnn.inference.library import Contents, Handle, Model, Plan, Port
from glassdnn.inference.misfits import find_misfits
from glassdnn.inference.network import Network, built_file, numpy_type, read_model
from glassdnn.paths import GlassdnnError

# For the open axes of a made-up sample, other than the first.
_SAMPLE_EXTENT = 64


def build(parser: ArgumentParser, arguments: list[str]) -> None:
    """Turn an ONNX model into one file that runs on any device, without ONNX or Python."""
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: MODEL.gdnn")
    parser.add_argument(
        "--precision",
        choices=["fp16"],
        help="run an fp32 model in fp16, but for what does not fit that on sample inputs",
    )
    _add_input_options(parser)
    options = parser.parse_args(arguments)
    if (options.inputs or options.shape) and not options.precision:
        parser.error("--inputs and --shape give the samples for --precision")
    contents = read_model(options.model)
    file = built_file(contents)
    model = Model(file)
    if options.precision:
        if not isinstance(contents, Contents):
            parser.error(f"--precision needs an ONNX model, but {options.model} is a built file")
        file = _in_fp16(contents, _inputs(parser, options, list(map(_with_extents, model.inputs))))
    if all(-1 not in port.shape for port in model.inputs):  # Then every layer can be checked now.
        Plan(Handle(on_cpu=True), model, model.inputs, tf32=True)
    output = options.output or options.model.with_suffix(".gdnn")
    try:
        if output.exists() and output.samefile(options.model):
            parser.error(f"{output} is the model itself")
        output.write_bytes(file)
    except OSError as error:
        raise GlassdnnError(f"cannot write {output}: {error.strerror}") from error
    print(f"wrote {output}, {len(file):,} bytes")
    for port in model.inputs:
        print(f"input {_describe(port)}")


def _with_extents(port: Port) -> Port:
    shape = (
        extent if extent >= 0 else _SAMPLE_EXTENT if axis else 1
        for axis, extent in enumerate(port.shape)
    )
    return port._replace(shape=tuple(shape))


def _in_fp16(contents: Contents, samples: Mapping[str, Any]) -> bytearray:
    try:
        misfits, expected = find_misfits(contents, samples)
    except GlassdnnError as error:
        raise GlassdnnError(f"{error}\n--inputs or --shape gives other samples") from error
    file = contents.sealed(fp16={"misfits": misfits})
    print(f"{len(misfits)} tensors do not fit fp16 on the samples. Against fp32 there:")
    for name, y in Network(file, on_cpu=True).run(samples).items():
        print(f"  {name}: {_describe_error(*_error_of(y, expected[name]))}")
    return file


def infer(parser: ArgumentParser, arguments: list[str]) -> None:
    """Run and time an ONNX model or a built file. The exit status is 1 if --check fails."""
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    _add_input_options(parser)
    add("--output", type=Path, metavar="FILE.npz", help="write the outputs here")
    add("--check", type=Path, metavar="FILE.npz", help="compare the outputs with these")
    add("--tolerance", type=float, default=1e-3, help="as a share of the largest expected value")
    add("--repeat", type=int, default=10, metavar="N", help="how many more calls to time")
    add("--no-tf32", action="store_true", help="keep all the bits of fp32 factors")
    options = parser.parse_args(arguments)
    try:
        import numpy
    except ImportError as error:
        raise GlassdnnError("infer needs `pip install numpy`") from error

    network = Network(options.model, tf32=not options.no_tf32)
    expected = _read(options.check) if options.check else None
    inputs = _inputs(parser, options, network.inputs)

    times = []
    for _ in range(1 + max(options.repeat, 0)):
        start = time.perf_counter()
        outputs = network.run(inputs)
        times.append(1e3 * (time.perf_counter() - start))
    for name, y in outputs.items():
        print(f"output {_describe(Port(name, str(y.dtype), y.shape))}")
    print(f"first call {times[0]:.3f} ms, with planning")
    if times[1:]:
        print(f"median of {len(times) - 1} more {numpy.median(times[1:]):.3f} ms, with copies")
    if options.output:
        _write(options.output, outputs)
    if expected is not None and not _agree(outputs, expected, options.tolerance):
        sys.exit(1)


def _add_input_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--inputs", type=Path, metavar="FILE.npz", help="default: random reals, and integers of 1")
    add("--shape", action="append", default=[], metavar="NAME=2x3", help="of a made-up input")


def _inputs(parser: ArgumentParser, options: Namespace, ports: Sequence[Port]) -> dict[str, Any]:
    given = _read(options.inputs) if options.inputs else {}
    shapes = dict(_parse_shape(parser, text) for text in options.shape)
    missing = [port for port in ports if port.name not in given]
    if unknown := shapes.keys() - {port.name for port in missing}:
        parser.error(f"--shape names {', '.join(sorted(unknown))}, which is no input to make up")
    return given | {
        port.name: _made_up(port, shapes.get(port.name, port.shape)) for port in missing
    }


def _describe(port: Port) -> str:
    extents = "x".join("?" if extent < 0 else str(extent) for extent in port.shape)
    return f"{port.name}: {port.dtype}[{extents}]"


def _parse_shape(parser: ArgumentParser, text: str) -> tuple[str, tuple[int, ...]]:
    name, _, extents = text.rpartition("=")
    if not name or not all(extent.isdecimal() for extent in extents.split("x")):
        parser.error(f"--shape takes the likes of image=1x3x224x224, not {text}")
    return name, tuple(map(int, extents.split("x")))


def _made_up(port: Port, shape: tuple[int, ...]) -> Any:
    import numpy

    if -1 in shape:
        raise GlassdnnError(f"the input {_describe(port)} needs --shape or --inputs")
    try:
        if "float" not in port.dtype:
            return numpy.ones(shape, port.dtype)
        return numpy.random.default_rng(0).standard_normal(shape).astype(numpy_type(port.dtype))
    except (MemoryError, ValueError) as error:
        raise GlassdnnError(f"cannot make up the input {port.name}: {error}") from error


def _read(path: Path) -> dict[str, Any]:
    from zipfile import BadZipFile

    import numpy

    try:
        with path.open("rb") as file, numpy.lib.npyio.NpzFile(file) as arrays:
            return dict(arrays)
    except (OSError, ValueError, BadZipFile) as error:
        raise GlassdnnError(f"cannot read {path} as .npz: {error}") from error


def _write(path: Path, arrays: Mapping[str, Any]) -> None:
    """Unlike numpy.savez, it takes any name, such as "file", and adds no suffix to the path."""
    from zipfile import ZipFile

    import numpy

    try:
        with ZipFile(path, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    numpy.save(member, array)
    except OSError as error:
        raise GlassdnnError(f"cannot write {path}: {error.strerror}") from error


def _error_of(result: Any, expected: Any) -> tuple[float, float]:
    """The largest error, and the largest expected value."""
    import numpy

    ours, theirs = result.astype("float64"), expected.astype("float64")
    differs = (ours != theirs) & ~(numpy.isnan(ours) & numpy.isnan(theirs))
    error = numpy.abs(ours[differs] - theirs[differs]).max(initial=0)
    return error, numpy.abs(theirs[numpy.isfinite(theirs)]).max(initial=0)


def _describe_error(error: float, largest: float) -> str:
    return f"largest error {error:.3g}, among values up to {largest:.3g}"


def _agree(outputs: Mapping[str, Any], expected: Mapping[str, Any], tolerance: float) -> bool:
    import numpy

    verdicts = []
    for name in {**outputs, **expected}:
        if (
            name not in outputs
            or name not in expected
            or outputs[name].shape != expected[name].shape
        ):
            print(f"FAIL {name}: it is missing on one side, or the shapes differ")
            verdicts.append(False)
            continue
        error, largest = _error_of(outputs[name], expected[name])
        is_real = "float" in str(outputs[name].dtype)
        verdicts.append(
            error <= tolerance * largest
            if is_real
            else numpy.array_equal(outputs[name], expected[name])
        )
        verdict = "ok" if verdicts[-1] else "FAIL"
        print(f"{verdict} {name}: {_describe_error(error, largest)}")
    return all(verdicts)
