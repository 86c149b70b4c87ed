"""The only module that imports ONNX Runtime, whose wheel uploads telemetry unless told not to."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.preload_dlls()


def session_on(device, model):
    """A session that cannot fall back to another provider as a whole."""
    provider = f"{device}ExecutionProvider"
    session = onnxruntime.InferenceSession(model, providers=[provider])
    session.disable_fallback()
    assert session.get_providers()[0] == provider
    return session
