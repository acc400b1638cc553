import psutil
import pytest

from tuner.workers.memory import free_bytes

VERSION_2 = {
    "job/memory.max": "2000",
    "job/memory.current": "700",
    "job/memory.stat": "anon 600\ninactive_file 100\n",
    "job/step/memory.max": "max",
}
VERSION_1 = {
    "memory/memory.limit_in_bytes": "2000",
    "memory/memory.usage_in_bytes": "700",
    "memory/memory.stat": "total_inactive_file 100\n",
}


@pytest.mark.parametrize(
    ("listing", "files"), [("0::/job/step", VERSION_2), ("4:memory:/hidden\n3:cpu:/", VERSION_1)]
)
def test_a_containers_limit_counts(tmp_path, listing, files):
    assert 2_000 < free_bytes(tmp_path) <= psutil.virtual_memory().total
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (named | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert free_bytes(tmp_path) == 1_400
