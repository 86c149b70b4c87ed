"""Usage: run_onnx.py FILE

One inference with ONNX Runtime's CUDA provider.
"""

import sys

import numpy as np
from onnx_sessions import session_on

TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}

session = session_on("CUDA", sys.argv[1])
session.run(None, {x.name: np.zeros(x.shape, TYPES[x.type]) for x in session.get_inputs()})
