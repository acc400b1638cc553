"""The memory that workers may take. In a container, that is far less than its host has free."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# Of cgroup versions 2 and 1, by controller: the files of the limit and the use, and the key of
# the file cache that the kernel gives up first.
CONTROLLERS = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def free_bytes(root: Path = Path("/")) -> int:
    return min([int(psutil.virtual_memory().available), *_cgroup_room(root)])


def _cgroup_room(root: Path) -> Iterator[int]:
    """Under the limit of this process's group, and of each group above it."""
    if not (listing := root / "proc/self/cgroup").exists():
        return
    for controller, group in re.findall(r"^\d+:(memory|):(/.*)$", listing.read_text(), re.M):
        limit, use, cache = CONTROLLERS[controller]
        for level in (Path(group), *Path(group).parents):
            folder = root / "sys/fs/cgroup" / controller / level.relative_to("/")
            with suppress(OSError, ValueError):  # No such group here, or a limit of "max".
                room = int((folder / limit).read_text()) - int((folder / use).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield max(0, room + int(counts.get(cache, 0)))
