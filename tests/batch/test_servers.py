"""Many cores, a container's limits, and several processes."""

import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import jaxfa
from jaxfa import limits
from jaxfa.batch import memory
from tests.support import assert_close

GIB = 2**30


@pytest.mark.parametrize(
    ("size", "free", "expected"),
    [(GIB // 4, 64 * GIB, 4), (3 * GIB, 64 * GIB, 2), (GIB // 4, GIB, 2), (3 * GIB, GIB, 1)],
)
def test_threads_share_one_budget_of_memory(monkeypatch, size, free, expected):
    monkeypatch.setattr(memory, "free_memory", lambda: free)
    budget, running, counts = memory.Budget(), set(), []
    full = threading.Barrier(expected, timeout=30)

    def work(number):
        with budget.taking(size):
            running.add(number)
            full.wait()
            time.sleep(0.01)
            counts.append(len(running))
            running.remove(number)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))
    assert max(counts) == expected


def test_a_containers_limits_are_kept(monkeypatch):
    container = SimpleNamespace(get_cpu_limit=lambda: 0.5, get_memory_budget=lambda: SimpleNamespace(available=2**20))
    monkeypatch.setattr(limits, "proclimits", container)
    monkeypatch.setattr(limits, "_cpu_quota", limits._cpu_quota.__wrapped__)
    assert limits.available_cores() == 1
    with pytest.raises(jaxfa.InputError, match=r" 0\.0 GiB is free"):
        limits.require_memory(2**30, "This", 100, "rows")


JOIN = """
import functools, os, sys, time, jax, numpy as np, jaxfa
from jax._src.lib import _jax
from jaxfa import batch
address, number = sys.argv[1], int(sys.argv[2])
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
_jax.make_gloo_tcp_collectives = functools.partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
jax.distributed.initialize(
    address, 2, number, coordinator_bind_address=address, cluster_detection_method="deactivate"
)
everywhere = jax.devices()

def share(work, count=2):
    try:
        with batch.using(batch.Placement.of(everywhere)):
            print(batch.Gathering(count).run(work, np.arange(count), 1, b"job", threads=1).stack)
    except (RuntimeError, ValueError) as error:
        print(error)
"""

BOOTSTRAP = """
fit = jaxfa.efa(jaxfa.example("holzinger9"), 3)
kept, tallied = (jaxfa.bootstrap(fit, 301, seed=3, device=everywhere, keep=keep) for keep in (True, False))
try:
    jaxfa.bootstrap(fit, 301, seed=number, device=everywhere)
except jaxfa.InputError as error:
    print(error)
if number:  # what follows is the work of one process alone
    lower = tallied.interval(method="bca").lower.phi
    np.savez(sys.argv[3], kept.replicates.loadings, tallied.se.phi, tallied.replicates.phi, lower)
"""

MISHAPS = """
def failing(chunk):
    time.sleep(0.1)
    if number:
        raise ValueError("a full disk")
    return (chunk,)

time.sleep(35 * number)  # longer than a collective waits
share(lambda chunk: (10 * chunk,))
share(failing, 20_000)  # which would take the other process a quarter of an hour
share(lambda chunk: (chunk + 5,))
if not number:
    share(lambda chunk: (chunk,))
"""


def in_two_processes(script, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    commands = [[sys.executable, "-c", JOIN + script, address, str(host), *arguments] for host in (0, 1)]
    hosts = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    try:
        printed = [host.communicate(timeout=240)[0].splitlines() for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    return [[line for line in lines if "peer ranks" not in line and "Gloo" not in line] for lines in printed]


@pytest.mark.slow
def test_two_processes_share_a_job(tmp_path):
    assert all("different jobs" in lines[-1] for lines in in_two_processes(BOOTSTRAP, tmp_path / "found"))
    expected = jaxfa.bootstrap(jaxfa.efa(jaxfa.example("holzinger9"), 3), 301, seed=3)
    loadings, errors, phi, lower = np.load(tmp_path / "found.npz").values()
    assert_close(loadings, expected.replicates.loadings, 1e-9)
    assert_close(errors, expected.se.phi, 1e-9)
    assert_close(phi, expected.replicates.phi, 1e-9)
    assert_close(lower, expected.interval(method="bca").lower.phi, 0.01)


@pytest.mark.slow
def test_processes_wait_for_one_that_is_late_but_not_for_one_that_has_failed_or_left():
    first, second = in_two_processes(MISHAPS)
    assert second == ["[ 0 10]", "a full disk", "[5 6]"]
    assert first == [
        "[ 0 10]",
        "Process 1 stopped during a shared job, with ValueError('a full disk')",
        "[5 6]",
        "Process 1 exited before the start of a job that it was to share.",
    ]
