"""All that the doctor recommends. The tests apply each of these, and see its finding go."""

from enum import Enum
from typing import NewType

# Only this file makes them, so that no rule can give untested advice.
Advice = NewType("Advice", str)
NO_ADVICE = Advice("")
ALTERNATIVE = " Or: "


class Fix(Enum):
    SET_CACHE = "Set GLASSDNN_CACHE_DIR to a folder of your own."
    PROTECT = "Run `chmod go-w {folder}`."
    UNSET = "Unset {variable}."
    RENAME = "Rename {variable} to {name}."
    PUT_FIRST = "Put {folder} first in {variable}."
    TAKE_OUT = "Take {path} out of {variable}."
    TAKE_OUT_STUBS = "Take the stubs folder out of {variable}."

    INSTALL_DRIVER = "With an NVIDIA card, install its driver. Start a container with --gpus all."
    REINSTALL_DRIVER = "Restart the machine. If that does not help, install NVIDIA's driver again."
    UPDATE_DRIVER = "Install NVIDIA's driver {release} or later."
    INSTALL_NVRTC = 'pip install "nvidia-cuda-nvrtc-cu12>=12.1", and set GLASSDNN_NVRTC to it.'

    INSTALL_GLASSDNN = "To use glassdnn, build it with `make` or install it with pip."
    RUN = "Start it with `glassdnn run`."

    BUILD_WITH_CUDA = "If it is to use the GPU, install a build of {client} for CUDA."
    BUILD_FOR_CUDA = "Install a build of {client} for CUDA {cuda}."
    BUILD_FOR_CUDNN = "To use glassdnn, install a release of {client} for cuDNN 7 to {newest}."

    INSTALL_WHEEL = 'pip install "{wheel}".'
    INSTALL_WHEEL_IN_PATH = 'pip install "{wheel}", and put its libraries first in {variable}.'
    SWAP_WHEELS = 'pip uninstall {wheels}, then pip install "{wheel}".'
    REINSTALL_WHEEL = "pip uninstall {wheels}, then install the one that you need."
    INSTALL_ARCHIVE = "Get cuDNN {major} from NVIDIA's archive, and put it first in {variable}."
    DELETE_COPY = "Delete the cuDNN files in {folder}."
    REINSTALL_COPY = "Delete the cuDNN files in {folder}, and install one release there, whole."
    REPLACE_COPY = "Replace the cuDNN files in {folder} with cuDNN {version} for CUDA {cuda}."

    def __call__(self, **fields: object) -> Advice:
        return Advice(self.value.format(**fields))


def either(*choices: Advice) -> Advice:
    return Advice(ALTERNATIVE.join(filter(None, choices)))
