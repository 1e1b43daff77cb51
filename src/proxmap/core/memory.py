"""Refusing, before it starts, work that would not fit in memory."""

from contextlib import suppress
from pathlib import Path

from proxmap.errors import InputError

# Asking the system costs more than it can save for so few bytes.
_ALWAYS_FITS = 32 * 2**20
_CGROUPS = Path("/sys/fs/cgroup")


def require_memory(needed: float, what: str, alternative: str) -> None:
    """Refuse `what` if it needs more bytes than the process can have, and name the alternative."""
    if needed > _ALWAYS_FITS and needed > (available := available_memory()):
        raise InputError(
            f"{what} needs about {needed / 2**30:,.2f} GiB of memory, and this process can have "
            f"{max(available, 0) / 2**30:,.2f} GiB. {alternative}"
        )


def available_memory() -> int:
    """Return the bytes left under the machine's, the container's and the process's limits."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    room += [limit - used.rss for limit in _container_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        for resource, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            limit = process.rlimit(resource)[0]
            if limit != psutil.RLIM_INFINITY:
                room.append(limit - taken)
    return int(min(room))


def _container_limits() -> list[int]:
    """Read the memory limits of the process's control group and of those above it."""
    files = [_CGROUPS / "memory.max", _CGROUPS / "memory/memory.limit_in_bytes"]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for folder in (group, *group.parents):
                files.append(_CGROUPS / folder / "memory.max")
                files.append(_CGROUPS / "memory" / folder / "memory.limit_in_bytes")
    limits = []
    for file in set(files):
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(file.read_text()))
    return limits
