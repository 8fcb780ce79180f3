"""Refusing a job that will not fit, before it starts."""

import sys
from contextlib import suppress
from pathlib import Path

_NEGLIGIBLE = 2**26
SMALLER = "Crop or downsample the image, or work slice by slice."
_CGROUP = Path("/sys/fs/cgroup")


def available() -> int:
    """Bytes that are free, within any limit on this process or its container."""
    import psutil

    free = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free.append(limit - process.memory_info().vms)
        with suppress(OSError, ValueError):  # no such file, or it says "max"
            free.append(int((_CGROUP / "memory.max").read_text()) - process.memory_info().rss)
    return max(min(free), 0)


def require(nbytes: float, what: str, remedy: str) -> None:
    if nbytes > _NEGLIGIBLE and nbytes > (free := available()):
        raise ValueError(
            f"{what} needs about {nbytes / 2**30:.2f} GB, but {free / 2**30:.2f} GB are free. "
            f"{remedy}"
        )
