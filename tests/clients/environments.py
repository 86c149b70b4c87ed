"""A virtual environment for each list in requirements/, under build/clients."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FOLDER = ROOT / "build/clients"
# The oldest that JAX supports. The pins were resolved for it.
PYTHON = "3.12"
OLD_PYTHONS = {"tensorflow-cudnn7": "3.8"}


def uv(*arguments):
    # With the cache on the same file system, environments share their files through hard links.
    variables = {"UV_CACHE_DIR": str(FOLDER / "cache"), **os.environ}
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], env=variables, check=True)


def base_python(version):
    """An installed interpreter, or else the version, which uv then finds or downloads."""
    if command := shutil.which(f"python{version}"):
        # pyenv's commands run only if their version is selected.
        found = subprocess.run(
            [command, "-c", "import sys; print(sys.executable)"],
            env={**os.environ, "PYENV_VERSION": version},
            capture_output=True,
            text=True,
            check=False,
        )
        if found.returncode == 0:
            return found.stdout.strip()
    return version


def installed(name):
    """The Python of an environment that has exactly that list's packages."""
    python = FOLDER / name / "bin/python"
    if not python.exists():
        print(f"clients: installing {name} into {FOLDER / name}", flush=True)
        base = base_python(OLD_PYTHONS.get(name, PYTHON))
        uv("venv", "--clear", "--no-project", "--python", base, FOLDER / name)
    uv("pip", "sync", "--python", python, HERE / f"requirements/{name}.txt")
    return python
