"""Refusing a job that will not fit, before it starts."""

import sys
from contextlib import suppress
from pathlib import Path

_NEGLIGIBLE = 2**26
SMALLER = "Crop or downsample the image, or work slice by slice."
_ROOT = Path("/")
_CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", ""),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
"""For versions 2 and 1: the mount, the files of limit and use, and the statistics' prefix."""


def available() -> int:
    """Bytes that are free, within any limit on this process, its job or its container."""
    import psutil

    free = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free.append(limit - process.memory_info().vms)
        free += _free_in_cgroups()
    return max(min(free), 0)


def _free_in_cgroups() -> list[int]:
    """Under each limit from this process's group up. SLURM sets that of a job several levels up."""
    free, lines = [], []
    with suppress(OSError):
        lines = (_ROOT / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, own in (line.split(":", 2) for line in lines):
        for version in _CGROUPS.keys() & controllers.split(","):
            mount, limit, used, prefix = _CGROUPS[version]
            for group in (path := Path(own.lstrip("/")), *path.parents):
                folder = _ROOT / mount / group
                with suppress(OSError, ValueError):  # no such file, or it says "max"
                    left = int((folder / limit).read_text()) - int((folder / used).read_text())
                    stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    # Cached files count as used, but give way.
                    cached = (stat.get(f"{prefix}{x}_file", 0) for x in ("active", "inactive"))
                    free.append(left + sum(map(int, cached)))
    return free


def require(nbytes: float, what: str, remedy: str) -> None:
    if nbytes > _NEGLIGIBLE and nbytes > (free := available()):
        raise ValueError(
            f"{what} needs about {nbytes / 2**30:.2f} GB, but {free / 2**30:.2f} GB are free. "
            f"{remedy}"
        )
