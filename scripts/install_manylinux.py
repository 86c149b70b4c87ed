"""Installs conda-forge's GCC, a glibc 2.28 and zstd into a folder. It needs no conda."""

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


if __name__ == "__main__":
    asyncio.run(install_toolchain(Path(sys.argv[1]).absolute()))
    # Rattler's threads cannot be joined, and now and then crash an interpreter that shuts down.
    os._exit(0)
