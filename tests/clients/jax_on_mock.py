"""A pytest plugin with the one change to any client: JAX looks for the driver's device files."""

from jax._src import hardware_utils

hardware_utils.has_visible_nvidia_gpu = lambda: True
