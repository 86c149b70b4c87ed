"""Usage: install_conda.py manylinux|windows-python FOLDER

Installs from conda-forge, with no need of conda: GCC, a glibc 2.28 and zstd, or Python for Windows.
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Platform, VirtualPackage, install, solve


async def install_toolchain(folder: Path) -> None:
    platform = Platform.current()
    wanted = [f"gxx_impl_{platform} 12.4.*", f"sysroot_{platform} 2.28.*", "zstd-static 1.5.*"]
    packages = await solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect())
    await install(packages, folder, show_progress=False)
    # This file would put the folder into the RPATH of all that is linked.
    for specs in folder.glob("lib/gcc/*/*/specs"):
        specs.unlink()


async def install_windows_python(folder: Path) -> None:
    packages = await solve(["conda-forge"], ["python 3.12.*"], platforms=["win-64", "noarch"])
    await install(packages, folder, platform=Platform("win-64"), show_progress=False)


if __name__ == "__main__":
    job = {"manylinux": install_toolchain, "windows-python": install_windows_python}[sys.argv[1]]
    asyncio.run(job(Path(sys.argv[2]).absolute()))
    # Rattler's threads cannot be joined, and now and then crash an interpreter that shuts down.
    os._exit(0)
