"""The limits of a job on a shared machine."""

import os

import pytest

from napari_graphcut_priors.base import memory, parallel

GB = 2**30


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Linux's")
def test_threads_stay_within_the_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert parallel.thread_count() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Linux's")
@pytest.mark.parametrize(
    ("line", "mount", "limit", "used", "prefix"),
    [
        ("0:", "", "memory.max", "memory.current", ""),
        ("4:memory", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    ],
)
def test_memory_stays_within_a_limit_further_up(
    tmp_path, monkeypatch, line, mount, limit, used, prefix
):
    job = tmp_path / "sys/fs/cgroup" / mount / "slurm/job_7"
    for path, text in {
        tmp_path / "proc/self/cgroup": f"{line}:/slurm/job_7/step_0\n",
        job / "step_0" / limit: "max",
        job / limit: 4 * GB,
        job / used: 4 * GB - 1000,
        job / "memory.stat": f"anon 5\n{prefix}inactive_file 234\n",
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(text))
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    assert memory.available() == 1234
