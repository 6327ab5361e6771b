"""The posterior of a fitted model."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, Unpack

import numpy as np

from jaxfa import batch
from jaxfa.errors import InputError, random_seed, warn_once, whole_number
from jaxfa.inference.fit import ModelFit, checked_fit
from jaxfa.inference.model import Model
from jaxfa.inference.posterior.chains import FEWEST_EACH, predictive_p_value
from jaxfa.inference.posterior.model import BayesianModel, Draws, require_normal_likelihood
from jaxfa.inference.posterior.priors import Priors
from jaxfa.inference.posterior.result import Posterior, Sampling
from jaxfa.inference.replicates import COPIES, Replicates
from jaxfa.inference.run import ResamplingOptions, ResamplingSettings
from jaxfa.inference.storage import FAMILIES
from jaxfa.limits import MOST_REPLICATES, require_memory
lazy from jaxfa.inference.posterior.sampler import sample  # importing BlackJAX starts JAX's back end

MOST_CHAINS = 1024
MOST_UNKNOWNS = 5000  # every leapfrog step multiplies by a square matrix of this size


def posterior(
    fit: ModelFit,
    draws: int = 4000,
    *,
    seed: int = 0,
    priors: Priors | dict[str, Any] | None = None,
    chains: int = 4,
    warmup: int = 100,
    **options: Unpack[ResamplingOptions],
) -> Posterior:
    """Draw from the posterior of a model's parameters, under a normal likelihood.

    The fit supplies the model, the data and the place to start. Its estimator plays no part. Each draw of an
    exploratory model is rotated by the fit's criterion, and aligned to its loadings as a bootstrap replicate is.

    Args:
        fit: From `efa` or `cfa`, of complete rows or of a declared matrix.
        draws: How many to keep, over all the chains.
        seed: Fixes the draws.
        priors: A `jaxfa.Priors`, or its arguments as a dictionary.
        chains: How many run side by side, each from a start of its own.
        warmup: Each chain's transitions in a window of the warm-up. It takes two windows, or up to six if successive
            draws stay alike.
        options: `align`, `start`, `device`, `threads`, `chunk_size` and `progress`, as for `bootstrap`.

    >>> import jaxfa
    >>> post = posterior(jaxfa.efa(jaxfa.example("holzinger9"), 3))
    >>> post.mean.communalities[:3].round(1)
    array([0.5, 0.3, 0.5])
    """
    fit, seed, priors = checked_fit(fit), random_seed(seed), Priors.of(priors)
    chains, warmup = whole_number("chains", chains, 1, MOST_CHAINS), whole_number("warmup", warmup, 2, MOST_REPLICATES)
    draws = whole_number(f"With {chains} chains, draws", draws, FEWEST_EACH * chains, MOST_REPLICATES)
    settings, length = ResamplingSettings.checked(options, draws, seed, 0), -(-draws // chains)
    settings = settings.on(settings.device.with_float64())
    fitted = fit.resamplable_model().in_float64()
    model = _bayesian(fit, fitted if settings.align == "permutation" else fitted.aligned_by(settings.align), priors)
    if (unknowns := len(model.start)) > MOST_UNKNOWNS:
        raise InputError(
            f"The model has {unknowns:,} parameters, and the posterior's limit is {MOST_UNKNOWNS:,}. Use the bootstrap."
        )
    kept = draws + chains * warmup * COPIES
    require_memory(COPIES * (8 * unknowns + fit.bytes_per_replicate) * kept, "The posterior", draws, "draws")

    with batch.using(settings.device.first()):
        transitions, step_size, steps, spent = sample(model, length, chains, warmup, seed, settings)
    positions = Draws(transitions.positions.reshape(-1, unknowns))
    replicates = Replicates(model.fit, model, positions, settings, None, keep=True)
    replicates = (replicates.checked() if len(model.stages) > 1 else replicates).lengthened(chains * length)
    has_test = fit.source.singularity is None and not fit.source.rounded
    sampling = Sampling(
        draws=draws,
        chains=chains,
        seed=seed,
        window=warmup,
        align=settings.align,
        priors=priors,
        stated_priors=model.priors,
        shown=model.shown,
        step_size=step_size,
        steps=steps,
        warmup=spent,
        p_value=predictive_p_value(transitions.deviances, model.scatters, seed) if has_test else np.nan,
    )
    statistics = {
        "lp": transitions.log_densities,
        "acceptance_rate": transitions.acceptance,
        "diverging": transitions.divergent,
        "status": replicates.each.status.reshape(chains, length),
    }
    result = Posterior(model.fit, sampling, statistics, replicates.values)
    warn_once(result.notes, converged=result.converged)
    return result


def _bayesian(fit: ModelFit, fitted: Model, priors: Priors) -> BayesianModel:
    if find_spec(module := f"{FAMILIES}.{fit.FAMILY}.bayesian") is None:
        raise InputError(f"The posterior is for fits from efa and cfa, not {fit.FAMILY}. Use jaxfa.bootstrap.")
    require_normal_likelihood(fit.source)
    return import_module(module).bayesian(fit, fitted, priors)
