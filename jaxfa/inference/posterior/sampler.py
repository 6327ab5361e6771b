"""BlackJAX's Hamiltonian Monte Carlo, for all the chains as one batch.

A factor model's posterior is nearly normal, so in coordinates whitened by its curvature a few leapfrog steps give an
almost independent draw. The warm-up corrects those coordinates from its draws, and lengthens the trajectories for as
long as successive draws are alike. Nothing is tuned after it.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.step_size import dual_averaging_adaptation
from blackjax.mcmc import hmc
from jax import Array, lax

from jaxfa import batch
from jaxfa.inference.posterior.chains import Chains, Transitions
from jaxfa.inference.posterior.model import BayesianModel, Density
from jaxfa.inference.run import Run

ROUND = 50  # transitions in one call of the compiled program
ACCEPTANCE = 0.85
QUARTER_ORBIT = np.pi / 2  # the length of trajectory that makes the draws of a standard normal independent
JITTER = 0.3  # of the length, so that no direction returns to where it began
MOST_STEPS, MOST_WINDOWS = 128, 6
ALIKE = 0.4  # an autocorrelation that calls for longer trajectories
OVERDISPERSION, HALVINGS = 1.5, 30  # of the chains' starts, which are drawn nearer until they have a density
LEAST_CURVATURE = 1.0  # no coordinate is thought to vary by more than its unit, until the draws show it
DIFFERENCE = 1e-6  # the Hessian only preconditions, so differences of gradients are exact enough
MOST_HESSIANS = 4
POINTS_AT_ONCE = 16


class Tuning(NamedTuple):
    root: Any  # of the posterior's covariance matrix, as far as that is known
    step_size: Any


def sample(model: BayesianModel, length: int, chains: int, warmup: int, seed: int, run: Run) -> Chains:
    """So many transitions of each chain. The warm-up has windows of `warmup` transitions."""
    sampler = _Sampler.started(model, chains, np.random.default_rng(seed))
    with batch.progress_bar(length, "Sampling", run.progress) as bar:
        sampler, windows = sampler.warmed_up(warmup)
        rounds = []
        for _ in range(-(-length // ROUND)):
            sampler, transitions = sampler.advanced(ROUND, adapting=False)
            rounds.append(transitions)
            bar.update(ROUND)
    kept = batch.take(_joined(rounds), (slice(None), slice(length)))
    return Chains(kept, float(sampler.tuning.step_size), sampler.steps, windows * warmup)


@dataclass(frozen=True)
class _Sampler:
    model: BayesianModel
    random: np.random.Generator
    positions: np.ndarray  # of each chain
    tuning: Tuning
    trajectory: float = QUARTER_ORBIT

    @classmethod
    def started(cls, model: BayesianModel, chains: int, random: np.random.Generator) -> Self:
        root = _root_of_curvature(model.density, model.start[None])
        offsets = OVERDISPERSION * random.standard_normal((chains, len(root))) @ root.T
        for _ in range(HALVINGS):
            if (valid := np.isfinite(_gradients(model.density, model.start + offsets)).all(axis=1)).all():
                break
            offsets[~valid] /= 2
        return cls(model, random, model.start + offsets, Tuning(root, np.float64(len(root) ** -0.25)))

    @property
    def steps(self) -> int:
        """In a trajectory, on average."""
        return int(np.clip(np.ceil(self.trajectory / self.tuning.step_size), 1, MOST_STEPS))

    def warmed_up(self, window: int) -> tuple[Self, int]:
        """And the count of windows that it took."""
        sampler, _ = self.advanced(window, adapting=True)
        sampler = sampler.whitened_by(_root_of_curvature(self.model.density, sampler.positions[:MOST_HESSIANS]))
        windows, seen = 1, []
        while True:
            sampler, transitions = sampler.advanced(window, adapting=True)
            windows += 1
            seen.append(transitions.positions)
            if windows == MOST_WINDOWS or _autocorrelation(self.model.invariants(seen[-1])) < ALIKE:
                return sampler, windows
            root = _corrected(sampler.tuning.root, np.concatenate(seen, axis=1))
            sampler = replace(sampler.whitened_by(root), trajectory=2 * sampler.trajectory)

    def whitened_by(self, root: np.ndarray) -> Self:
        return replace(self, tuning=self.tuning._replace(root=root))

    def advanced(self, count: int, *, adapting: bool) -> tuple[Self, Transitions]:
        sampler, rounds, chains = self, [], len(self.positions)
        layout = batch.Layout(chains, chains, "float64", solver=False)
        for first in range(0, count, ROUND):
            keys = self.random.integers(2**32, size=(chains, 2), dtype=np.uint32)
            steps = np.rint(sampler.steps * self.random.uniform(1 - JITTER, 1 + JITTER, ROUND)).astype(np.int32)
            steps[count - first :] = 0
            shared = self.model.density, sampler.tuning, steps, np.bool_(adapting)
            transitions, step_sizes = batch.apply(_advance, (sampler.positions, keys), shared, layout)
            tuning = sampler.tuning._replace(step_size=np.median(step_sizes)) if adapting else sampler.tuning
            sampler = replace(sampler, positions=transitions.positions[:, -1], tuning=tuning)
            rounds.append(batch.take(transitions, (slice(None), slice(count - first))))
        return sampler, _joined(rounds)


def _joined(rounds: list[Transitions]) -> Transitions:
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *rounds)


def _log_density(position: Array, density: Density) -> Array:
    return density.log_prior(position) + density.log_likelihood(position)


def _advance(
    origin: Array, key: Array, density: Density, tuning: Tuning, steps: Array, adapting: Array
) -> tuple[Transitions, Array]:
    """One chain's transitions, each of so many leapfrog steps; and the step size that they suggest."""
    begin, update, suggested = dual_averaging_adaptation(ACCEPTANCE)
    kernel, unit_mass = hmc.build_kernel(), jnp.ones_like(origin)

    @jax.jit  # so that it is traced once
    def whitened(point: Array) -> Array:
        return _log_density(origin + tuning.root @ point, density)

    def transition(carried: tuple, plan: tuple[Array, Array]) -> tuple[tuple, tuple]:
        (state, averaging), (key, count) = carried, plan
        step_size = jnp.where(adapting, jnp.exp(averaging.log_step_size), tuning.step_size)
        state, info = kernel(key, state, whitened, step_size, unit_mass, count)
        averaging = batch.where(count > 0, update(averaging, info.acceptance_rate), averaging)
        return (state, averaging), (state.position, state.logdensity, info.acceptance_rate, info.is_divergent)

    initial = hmc.init(jnp.zeros_like(origin), whitened), begin(tuning.step_size)
    plans = jax.random.split(jax.random.wrap_key_data(key, impl="threefry2x32"), len(steps)), steps
    (_, averaging), (points, log_densities, acceptance, divergent) = lax.scan(transition, initial, plans)
    positions = origin + points @ tuning.root.T
    deviances = 2 * (jax.vmap(density.log_prior)(positions) - log_densities)
    return Transitions(positions, log_densities, deviances, acceptance, divergent), suggested(averaging)


def _gradient(position: Array, density: Density) -> Array:
    """NaN where there is no density."""
    value, gradient = jax.value_and_grad(_log_density)(position, density)
    return gradient + 0 * value


def _gradients(density: Density, positions: np.ndarray) -> np.ndarray:
    layout = batch.Layout(POINTS_AT_ONCE, POINTS_AT_ONCE, "float64", solver=False)
    return np.asarray(batch.apply(_gradient, (positions,), (density,), layout))


def _root_of_curvature(density: Density, positions: np.ndarray) -> np.ndarray:
    """Of the inverse of the mean Hessian at these positions, made positive definite."""
    moves = DIFFERENCE * np.eye(positions.shape[1] + 1, positions.shape[1], -1)
    gradients = np.mean([_gradients(density, position + moves) for position in positions], axis=0)
    hessian = np.nan_to_num(gradients[0] - gradients[1:]) / DIFFERENCE
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    return vectors / np.sqrt(np.maximum(np.abs(values), LEAST_CURVATURE))


def _corrected(root: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Moved toward the covariances within chains, by the share of their departure that is not sampling error."""
    centred = (positions - positions.mean(axis=1, keepdims=True)).reshape(-1, len(root))
    whitened = np.linalg.solve(root, centred.T)
    covariances, identity = whitened @ whitened.T / len(centred), np.eye(len(root))
    noise = 2 * np.trace(covariances) ** 2 / len(centred)  # as if every other draw were independent
    share = np.clip(1 - noise / ((covariances - identity) ** 2).sum(), 0, len(centred) / (len(centred) + len(root)))
    return root @ np.linalg.cholesky(share * covariances + (1 - share) * identity)


def _autocorrelation(values: np.ndarray) -> float:
    """The largest at lag 1, of chains x transitions x values. Chains that lie apart raise it."""
    variances = values.var(axis=(0, 1))
    jumps = (np.diff(values, axis=1) ** 2).mean(axis=(0, 1))
    return float((1 - jumps / (2 * variances + np.finfo(float).tiny)).max())
