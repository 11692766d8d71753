"""Servers from conda-forge, installed into the user's cache."""

import asyncio
import os
import shutil
import stat
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs
from filelock import FileLock

from workbench.errors import InputError

_DONE = ".installed"


def cache_folder() -> Path:
    return Path(
        os.environ.get("WORKBENCH_CACHE") or platformdirs.user_cache_dir("fault-workbench")
    ).absolute()


def installed(package: str) -> list[str]:
    """The versions that are ready to use."""
    try:
        markers = list(cache_folder().glob(f"{package}-*/{_DONE}"))
    except OSError:
        return []
    return sorted(marker.parent.name.removeprefix(f"{package}-") for marker in markers)


def others_can_reach(folder: Path) -> bool:
    return all(path.stat().st_mode & stat.S_IXOTH for path in (folder, *folder.parents) if path.exists())


def install(package: str, version: str, for_others: bool = False) -> Path:
    """The folder that holds this package and all that it needs.

    With `for_others`, another user will run it. If they cannot reach this user's cache, it goes in the system's.
    """
    cache = cache_folder()
    if for_others and not others_can_reach(cache):
        cache = Path(platformdirs.site_cache_dir("fault-workbench"))
    prefix = cache / f"{package}-{version}"

    def work() -> None:
        # On a thread, because the caller's may already run a loop, as Jupyter's does.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _install(f"{package} {version}.*", prefix)).result()

    return install_once(prefix, f"{package} {version} from conda-forge", work)


def install_once(prefix: Path, what: str, work: Callable[[], None]) -> Path:
    """Under a lock against a second installer, and from scratch if an earlier one was cut short."""
    try:
        if (prefix / _DONE).exists():
            return prefix
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(prefix.parent / "install.lock"):
            if not (prefix / _DONE).exists():
                print(f"workbench: installing {what} into {prefix}", file=sys.stderr)
                shutil.rmtree(prefix, ignore_errors=True)
                work()
                (prefix / _DONE).touch()
    except OSError as error:
        raise InputError(f"cannot install {what}: {error}; WORKBENCH_CACHE can name another folder") from None
    except Exception as error:  # rattler's errors share no base class.
        raise InputError(f"cannot install {what}: {error}") from None
    return prefix


async def _install(specification: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [specification],
        gateway=rattler.Gateway(cache_dir=prefix.parent / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)
