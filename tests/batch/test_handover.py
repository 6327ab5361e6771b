"""A job starts on the CPU, and moves to an accelerator only once that is ready and faster."""

import subprocess
import sys

import jax
import pytest

import jaxfa
from jaxfa import batch
from jaxfa.batch import handover
from tests.support import NINE, assert_close


class Clock:
    now = 0.0

    def passing(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(handover, "perf_counter", lambda: clock.now)
    return clock


def done_by_cpu(known, clock, total, one_chunk):
    """The CPU takes a second for every 100."""
    finished, done = known.watching(total, one_chunk), 0
    while done < total:
        clock.passing(1)
        done += 100
        if finished(100):
            break
        if known.trial:
            known.trial.join()
    return done


def test_a_short_job_compiles_nothing_until_it_has_recurred(clock):
    known = batch.Handover(1000)
    assert done_by_cpu(known, clock, 500, lambda: None) == 500
    assert known.trial is None
    for _ in range(2):
        done_by_cpu(known, clock, 500, lambda: None)
    assert known.is_due(500)


def test_a_long_job_moves_only_to_a_faster_device(clock):
    assert done_by_cpu(batch.Handover(1000), clock, 9000, lambda: None) <= 300
    slower = batch.Handover(1000, cpu_seconds=10, cpu_count=1000, chunk_seconds=11)
    assert not slower.is_due(9000)
    faster = batch.Handover(1000, cpu_seconds=10, cpu_count=1000, chunk_seconds=2)
    assert faster.is_due(300)
    assert not faster.is_due(100)  # the rest of its chunk would be padding


def test_a_device_that_fails_only_costs_time(clock, caplog):
    assert done_by_cpu(batch.Handover(1000), clock, 9000, lambda: 1 / 0) == 9000
    assert "staying on the CPU" in caplog.text


def test_a_job_that_moves_midway_gives_the_same_replicates(monkeypatch):
    fit, others = jaxfa.efa(NINE, 3), batch.Placement.of(jax.devices("cpu"))
    expected = jaxfa.bootstrap(fit, 200, device=jax.devices("cpu")[0])
    monkeypatch.setattr(batch.Placement, "accelerators", lambda dtype: others)
    monkeypatch.setattr(batch.Handover, "is_due", lambda self, remaining: remaining < 150)
    moved = jaxfa.bootstrap(fit, 200, chunk_size=50)
    assert moved.settings.device == others
    assert_close(moved.replicates.loadings, expected.replicates.loadings, 5e-6)


def test_the_command_on_the_cpu_starts_no_other_back_end(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cuda,cpu,missing")
    command = [sys.executable, "-m", "jaxfa", "fit", "example:holzinger9", "-k", "1", "--method", "pca"]
    assert subprocess.run([*command, "--device", "cpu"], capture_output=True).returncode == 0
