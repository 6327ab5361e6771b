"""`jaxfa epca`."""

from argparse import Namespace

import jaxfa
from jaxfa.cli.arguments import given
from jaxfa.cli.data import analysed, families
from jaxfa.cli.efa import rotation_of
from jaxfa.cli.fit import check_resampling, with_errors


def run(options: Namespace) -> str:
    check_resampling(options)
    settings = given(options, "offset", "penalty", "scale", "extraction_starts", "seed", "max_iterations")
    settings |= given(options, "oblique", "normalize", "starts") | {"rotation": rotation_of(options, "none")}
    data, chosen = analysed(options)
    return with_errors(jaxfa.epca(data, options.factors, family=families(options), **settings, **chosen), options)
