"""`jaxfa posterior`."""

from argparse import Namespace

import jaxfa
from jaxfa.cli import cfa, output
from jaxfa.cli.arguments import given, only
from jaxfa.cli.fit import keep, shown
from jaxfa.display.cells import Style
from jaxfa.errors import number_between

PRIORS = {"loading_sd": "loadings", "variance_prior": "variances", "cross_loading_sd": "cross_loadings"}


def run(options: Namespace) -> str:
    Style(**output.look(options))
    if options.level is not None:
        number_between("--level", options.level, 0, 1)
    priors = jaxfa.Priors(**{PRIORS[name]: value for name, value in given(options, *PRIORS).items()})
    only(options, options.model, "with --model", "std_lv", "group", "equal", "cross_loading_sd")
    only(options, options.model is None, "without --model", "sort", "blank")
    fit = cfa.fitted_or_exploratory(options)
    posterior = jaxfa.posterior(fit, priors=priors, **given(options, "draws", "chains", "warmup", "seed"))
    keep(posterior, posterior, options)
    return shown(posterior.fit, posterior, options)
