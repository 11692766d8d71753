"""Runs Python with one release of a library in front: `python pinned.py aio-pika==9.5.4 script.py`."""

import contextlib
import os
import subprocess
import sys

import platformdirs

requirement, *arguments = sys.argv[1:]
folder = (
    platformdirs.user_cache_path("fault-workbench")
    / "pinned"
    / f"{requirement}-{sys.implementation.cache_tag}"
)
if not folder.exists():
    partial = folder.with_name(f"partial-{os.getpid()}")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--target", partial, requirement], check=True
    )
    with contextlib.suppress(OSError):  # Another run installed it meanwhile.
        partial.rename(folder)
os.execve(sys.executable, [sys.executable, *arguments], os.environ | {"PYTHONPATH": str(folder)})
