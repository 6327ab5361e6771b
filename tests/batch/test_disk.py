"""Compiled programs on disk."""

import os
import stat
import subprocess
import sys

import jax
import numpy as np
import pytest

from jaxfa import batch
from jaxfa.batch import compiler, disk, programs
from jaxfa.core.extraction import invertibility
from jaxfa.core.moments import Moments, standardised
from tests.support import assert_close, compilations

LAYOUT, STACK = batch.Layout(2, 1, "float64"), np.array([[[4.0, 1], [1, 1]]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXFA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("JAXFA_NO_CACHE", raising=False)
    return tmp_path / "cache"


def afresh(function=standardised, stack=STACK):
    """As a new process would."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(programs, "_slots", {})
        return batch.apply(function, (stack,), (), LAYOUT)


def test_a_kept_program_is_neither_traced_nor_compiled(folder, monkeypatch):
    settings = dict(jax.config.values)
    afresh()
    monkeypatch.setattr(compiler, "_map", None)
    assert_close(afresh()[0, 0, 1], 0.5)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert jax.config.values == settings


def test_a_users_function_is_known_by_what_it_computes():
    afresh(lambda matrix: 2 * matrix)
    with compilations() as compiled:
        assert_close(afresh(lambda matrix: 2 * matrix), 2 * STACK)
    assert not compiled
    assert_close(afresh(lambda matrix: 3 * matrix), 3 * STACK)


def test_programs_that_differ_only_in_an_argument_or_a_long_constant_are_told_apart():
    assert_close(afresh(lambda pair: 2 * pair[0], (STACK, -STACK)), 2 * STACK)
    assert_close(afresh(lambda pair: 2 * pair[1], (STACK, -STACK)), -2 * STACK)
    for middle in (1, 2):
        constant = np.insert(np.arange(50_000.0), 25_000, middle)
        assert afresh(lambda one, constant=constant: (one * constant)[25_000], np.ones(1)) == middle


def test_a_function_may_print(capsys):
    for _ in range(2):
        afresh(lambda matrix: (jax.debug.print("called"), matrix)[1])
        jax.effects_barrier()
        assert capsys.readouterr().out == "called\n"


@pytest.mark.parametrize("damage", [lambda content: b"", lambda content: content[:-9], lambda content: content[::-1]])
def test_a_damaged_entry_is_mended(folder, damage):
    afresh()
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert_close(afresh()[0, 0, 1], 0.5)
    with compilations() as compiled:
        afresh()
    assert not compiled


def test_the_longest_unused_make_room_and_other_files_stay(folder, monkeypatch):
    afresh()
    (old,) = folder.iterdir()
    os.utime(old, (0, 0))
    (other := folder / "notes.txt").write_text("mine")
    monkeypatch.setattr(disk, "MOST_BYTES", 1.5 * old.stat().st_size)
    afresh(stack=np.eye(3)[None])
    assert not old.exists()
    assert other.exists()
    assert len(list(folder.iterdir())) == 2


def test_it_can_be_turned_off(folder, monkeypatch):
    monkeypatch.setenv("JAXFA_NO_CACHE", "1")
    afresh()
    assert not folder.exists()


def test_a_new_process_can_load_a_program_that_calls_lapack():
    code = "from tests.batch.test_disk import *; print(afresh(invertibility, MOMENTS))"
    first, second = (subprocess.run([sys.executable, "-c", code], capture_output=True, check=True) for _ in range(2))
    assert (first.stdout, second.stdout, second.stderr) == (b"[0]\n", b"[0]\n", b"")
    assert afresh(invertibility, MOMENTS) == 0


MOMENTS = Moments(STACK, np.ones(1), np.zeros(1, np.int32))
