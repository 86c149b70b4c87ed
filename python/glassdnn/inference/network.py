"""`glassdnn.Network`."""

import os
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from glassdnn.inference.dlpack import Borrowed, gpu_of
from glassdnn.inference.library import MAGIC, Contents, Handle, Model, Plan, Port
from glassdnn.paths import GlassdnnError

_MOST_PLANS = 64


def read_model(path: Path) -> bytearray | Contents:
    """A built file as it is, or an ONNX model in translation."""
    try:
        with path.open("rb") as file:
            if (start := file.read(len(MAGIC))) == MAGIC or path.suffix == ".gdnn":
                return bytearray(start) + file.read()
    except OSError as error:
        raise GlassdnnError(f"cannot read {path}: {error.strerror}") from error
    try:
        from glassdnn.inference.importer import translate
    except ImportError as error:
        raise GlassdnnError(f"reading ONNX needs `pip install onnx`: {error}") from error
    return translate(path)


def built_file(model: bytearray | Contents) -> bytearray:
    return model.sealed() if isinstance(model, Contents) else model


def numpy_type(name: str) -> Any:
    import numpy

    if name != "bfloat16":
        return numpy.dtype(name)
    import ml_dtypes

    return numpy.dtype(ml_dtypes.bfloat16)


class Network:
    """An ONNX model or a file from `glassdnn build`, on the GPU that is current at its first call.

    Threads may share one. With `tf32=False`, tensor cores never round fp32 factors, and with
    `on_cpu=True` it runs on the CPU device. A built file's bytes may stand for the path.
    """

    def __init__(
        self, path: str | os.PathLike[str] | bytearray, *, tf32: bool = True, on_cpu: bool = False
    ) -> None:
        file = path if isinstance(path, bytearray) else built_file(read_model(Path(path)))
        self._model = Model(file)
        self._tf32 = tf32
        self._lock = threading.Lock()
        self._handle = Handle(on_cpu=True) if on_cpu else None
        self._plans: dict[tuple[Port, ...], Plan] = {}  # The last one used comes last.

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._model.inputs

    def __call__(self, *ordered: Any, **named: Any) -> dict[str, Any]:
        """Takes the inputs in order or by name, as run() does."""
        names = [port.name for port in self.inputs][: len(ordered)]
        if len(ordered) > len(names) or named.keys() & names:
            raise GlassdnnError(f"the model takes {len(self.inputs)} inputs, each of them once")
        return self.run(dict(zip(names, ordered, strict=True)) | named)

    def run(
        self,
        inputs: Mapping[str, Any],
        out: Mapping[str, Any] | None = None,
        stream: int | None = None,
    ) -> dict[str, Any]:
        """The outputs by name: NumPy arrays for NumPy arrays, and GPU tensors for GPU tensors.

        GPU tensors are used in place, and the work is only enqueued: on `stream`, or else on
        PyTorch's current stream or the default one. Libraries other than PyTorch must give `out`.
        """
        tensors = _in_order(inputs, self.inputs)
        with self._lock:
            handle = self._handle = self._handle or Handle()
            if any(gpu_of(tensor) is not None for tensor in tensors):
                return self._run_on_gpu(handle, tensors, out, stream)
            if out is not None or stream is not None:
                raise GlassdnnError("`out` and `stream` are for GPU tensors")
            return self._run_from_host(handle, tensors)

    def _plan(self, handle: Handle, tensors: Sequence[Any]) -> Plan:
        ports = tuple(
            Port(port.name, str(tensor.dtype), tensor.shape)
            for port, tensor in zip(self.inputs, tensors, strict=True)
        )
        for port, given in zip(self.inputs, ports, strict=True):
            if given.dtype != port.dtype:
                raise GlassdnnError(f'the input "{port.name}" is {given.dtype}, not {port.dtype}')
        plan = self._plans.pop(ports, None) or Plan(handle, self._model, ports, self._tf32)
        self._plans[ports] = plan
        if len(self._plans) > _MOST_PLANS:
            del self._plans[next(iter(self._plans))]
        return plan

    def _run_from_host(self, handle: Handle, tensors: Sequence[Any]) -> dict[str, Any]:
        import numpy

        handle.set_stream(0)
        arrays = [numpy.asarray(tensor, order="C") for tensor in tensors]
        plan = self._plan(handle, arrays)
        results = [numpy.empty(port.shape, numpy_type(port.dtype)) for port in plan.outputs]
        plan.run_from_host(handle, *([x.ctypes.data for x in side] for side in (arrays, results)))
        return {port.name: y for port, y in zip(plan.outputs, results, strict=True)}

    def _run_on_gpu(
        self,
        handle: Handle,
        tensors: Sequence[Any],
        out: Mapping[str, Any] | None,
        stream: int | None,
    ) -> dict[str, Any]:
        if handle.gpu is None:
            raise GlassdnnError("the CPU device cannot take GPU tensors")
        if any(gpu_of(tensor) != handle.gpu for tensor in [*tensors, *(out or {}).values()]):
            raise GlassdnnError(
                f"the network is on GPU {handle.gpu}, so all tensors must be, or none"
            )
        torch = sys.modules.get("torch")
        like = tensors[0] if torch and isinstance(tensors[0], torch.Tensor) else None
        if stream is None:
            stream = (
                torch.cuda.current_stream(like.device).cuda_stream
                if torch and like is not None
                else 0
            )
        handle.set_stream(stream)
        sources = [Borrowed(tensor, stream) for tensor in tensors]
        plan = self._plan(handle, sources)
        if out is None:
            if like is None:
                raise GlassdnnError(f"`out` is missing: it needs tensors for {plan.outputs}")
            out = {
                port.name: like.new_empty(port.shape, dtype=getattr(torch, port.dtype))
                for port in plan.outputs
            }
        targets = [Borrowed(tensor, stream) for tensor in _in_order(out, plan.outputs)]
        for port, target in zip(plan.outputs, targets, strict=True):
            if (target.dtype, target.shape) != (port.dtype, port.shape):
                raise GlassdnnError(
                    f'the output "{port.name}" must be {port.dtype} of {port.shape}'
                )
        plan.run(handle, *([each.address for each in side] for side in (sources, targets)))
        return dict(out)


def _in_order(tensors: Mapping[str, Any], ports: Sequence[Port]) -> list[Any]:
    names = [port.name for port in ports]
    if set(tensors) != set(names):
        raise GlassdnnError(f"the model needs the tensors {names}, but has {list(tensors)}")
    return [tensors[name] for name in names]
