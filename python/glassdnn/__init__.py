"""Run programs on glassdnn, an open replacement for cuDNN 9.

From a shell, use `glassdnn run COMMAND...`. In a notebook, call `activate()` before importing
a framework.
"""

from glassdnn import torch as torch
from glassdnn.inference.network import Network
from glassdnn.loading import ActivatedTooLateError, activate
from glassdnn.paths import GlassdnnError, library_path

__all__ = ["ActivatedTooLateError", "GlassdnnError", "Network", "activate", "library_path"]
