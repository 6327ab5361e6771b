"""Where compiled work runs. The choice is a context, so that a fit made on one device can be resampled on another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, Self

import jax

from jaxfa.errors import InputError
from jaxfa.forks import refuse_if_forked
from jaxfa.limits import available_cores

ASSUMED_MEMORY = 2**32  # of a device that does not say
SECONDS_TO_COMPILE = 10  # for an accelerator, all the programs of a typical job
CORE_SECONDS_PER_UNKNOWN = 5e-7  # for a CPU to fit it, on easy data


class Placement(NamedTuple):
    """Devices of one kind, by number so that a result can be pickled."""

    platform: str
    ids: tuple[int, ...]  # those of this process
    hosts: int = 1  # the processes that share the job

    @classmethod
    def of(cls, device: Any) -> Self:
        """From a user's `device`. None stands for all that JAX would use in this process."""
        refuse_if_forked()
        device = jax.config.jax_default_device if device is None else device
        if device is None or isinstance(device, str):
            try:
                device = jax.local_devices(backend=device and device.lower())
            except RuntimeError as error:
                raise InputError(
                    f"JAX finds no {device!r} device. Choose 'cpu', or install the extra 'cuda' or 'tpu'."
                ) from error
        given = list(device) if isinstance(device, list | tuple) else [device]
        if not all(isinstance(one, jax.Device) for one in given) or len({one.platform for one in given}) != 1:
            raise InputError(f"device takes 'cpu', 'gpu', 'tpu', a JAX device or a list of one kind, not {device!r}.")
        hosts = {one.process_index for one in given}
        if hosts not in ({jax.process_index()}, set(range(jax.process_count()))):
            raise InputError("device takes devices of this process alone, or some of every process.")
        local = sorted({one.id for one in given if one.process_index == jax.process_index()})
        return cls(given[0].platform, tuple(local), len(hosts))

    @classmethod
    def host(cls) -> Self:
        """The CPU; or the first accelerator, if `JAX_PLATFORMS` leaves the CPU out."""
        with suppress(InputError):
            return cls.of("cpu").first()
        return cls.of(None).first()

    @classmethod
    def accelerators(cls, dtype: str) -> Self | None:
        """Those of this process, if it has any that work in this precision."""
        found = cls.of(None).with_float64() if dtype == "float64" else cls.of(None)
        return None if found.on_cpu else found

    @classmethod
    def for_one_problem(cls, device: Any = None) -> Self:
        """Unless told, the CPU: one problem is a long chain of small steps, which an accelerator only slows."""
        return cls.of(device).first() if is_chosen(device) else cls.host()

    @classmethod
    def for_many(cls, device: Any, unknowns: float) -> Self:
        """For problems with so many unknowns in all. Unless told, a job that the CPU soon finishes stays there."""
        is_long = unknowns * CORE_SECONDS_PER_UNKNOWN / available_cores() > 2 * SECONDS_TO_COMPILE
        return cls.of(device) if is_long or device is not None else cls.for_one_problem()

    def with_float64(self) -> Self:
        """These devices, or the CPU in place of a TPU."""
        return self.host() if self.platform == "tpu" else self

    def local(self) -> Self:
        return self._replace(hosts=1)

    def first(self) -> Self:
        return self._replace(ids=self.ids[:1], hosts=1)

    @property
    def on_cpu(self) -> bool:
        return self.platform == "cpu"

    @property
    def shares_host_arrays(self) -> bool:
        """Whether results can pass through NumPy between stages at no cost."""
        return self.on_cpu and len(self.ids) == 1

    @property
    def devices(self) -> list[jax.Device]:
        return [device for device in jax.local_devices(backend=self.platform) if device.id in self.ids]

    @property
    def memory(self) -> int:
        """The bytes that JAX may take on each."""
        return min((device.memory_stats() or {}).get("bytes_limit", ASSUMED_MEMORY) for device in self.devices)


def is_chosen(device: Any) -> bool:
    """Whether the user has said where to run, in this call or around it."""
    return device is not None or jax.config.jax_default_device is not None


_placement: ContextVar[Placement | None] = ContextVar("placement", default=None)
_may_wait: ContextVar[bool] = ContextVar("may_wait", default=True)


def placement() -> Placement:
    return _placement.get() or Placement.for_one_problem()


@contextmanager
def using(chosen: Placement) -> Iterator[None]:
    token = _placement.set(chosen)
    try:
        with jax.default_device(chosen.devices[0]):
            yield
    finally:
        _placement.reset(token)


def may_wait() -> bool:
    """Whether stages give NumPy arrays, as opposed to leaving their results on the devices."""
    return _may_wait.get()


@contextmanager
def waiting(allowed: bool) -> Iterator[None]:
    token = _may_wait.set(allowed)
    try:
        yield
    finally:
        _may_wait.reset(token)


def for_another_thread(work: Callable) -> Callable:
    """`work`, bound to the devices that this process has here and now."""
    return partial(_run_with, placement().local(), work)


def _run_with(chosen: Placement, work: Callable, *arguments: Any) -> Any:
    with using(chosen):
        return work(*arguments)
