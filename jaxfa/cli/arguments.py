"""The command's arguments. An option that is left out takes its default from the Python function."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from jaxfa import __version__
from jaxfa.errors import InputError

PATTERNS: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
EXAMPLE_FILES = {"ifa": "items.csv", "invariance": "example:holzinger9_schools"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="jaxfa", description="Factor analysis, with fast bootstrap and jackknife intervals.")
    top.add_argument("--version", action="version", version=f"jaxfa {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, example, groups) in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            usage="%(prog)s FILE [options]",
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"Example: jaxfa {name} {EXAMPLE_FILES.get(name, 'example:holzinger9')} {example}",
        )
        command.add_argument(
            "file", metavar="FILE", help="a text, Excel, SPSS, SAS, Stata or Parquet file, or example:holzinger9"
        )
        for add in groups:
            add(command)
    return top


def given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if getattr(options, name, None) is not None}


def only(options: argparse.Namespace, condition: object, when: str, *names: str) -> None:
    """An option that would do nothing is an error, and it is raised before the work begins."""
    if not condition and (found := given(options, *names)):
        raise InputError(f"--{next(iter(found)).replace('_', '-')} applies only {when}.")


def _data(command: argparse.ArgumentParser, *, by_model: bool = False, by_rows: bool = False) -> None:
    """`by_model` leaves out what a confirmatory model settles or cannot use, and `by_rows` all that is of a matrix."""
    add = command.add_argument_group("data").add_argument
    if by_model:
        add(
            "--correlation",
            choices=("pearson", "polychoric", "mixed"),
            help="(default: polychoric if the items are binary or ordered)",
        )
        add("--ordinal", **PATTERNS, help="the ordinal variables, where the others are continuous")
    else:
        add("--columns", **PATTERNS, help="analyse only these: names, patterns like 'A*', or ranges like A1:A5")
        add("--exclude", **PATTERNS, help="leave these out")
    if not by_model and not by_rows:
        add(
            "--correlation",
            metavar="NAME",
            help="pearson, covariance, spearman, polychoric or mixed (default: pearson, unless the items are binary)",
        )
        add("--ordinal", **PATTERNS, help="for mixed correlations (default: the columns of few values)")
    treatments = "fiml (default) or listwise" if by_rows else "listwise (default), pairwise or fiml"
    add("--missing", metavar="NAME", help=treatments)
    add(
        "--missing-codes", nargs="+", action="extend", metavar="CODE", help="values that mean no answer: -99, or 'A*=9'"
    )
    add(
        "--levels",
        nargs="+",
        action="append",
        metavar="ANSWER",
        help="answers in words, lowest first: Never Sometimes Often, or 'A*=Never,Sometimes,Often'",
    )
    add("--as-is", action="store_true", default=None, help="analyse what look like respondent numbers or missing codes")

    add = command.add_argument_group("file").add_argument
    if by_rows:
        command.set_defaults(matrix=None, n=None)
    else:
        add("--matrix", choices=("correlations", "covariances"), help="the file holds a matrix; give --n too")
        add("--n", type=int, help="the number of rows that the matrix came from")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--header", type=int, metavar="ROW", help="the row of names, or 0 for none (default: found)")
    add("--delimiter", metavar="CHARACTER", help="(default: found)")
    add("--decimal", metavar="MARK", help="a point or a comma (default: found)")
    add("--encoding", metavar="NAME", help="(default: Unicode or Windows-1252, as found)")

    add = command.add_argument_group("design").add_argument
    add("--frequencies", metavar="COLUMN", help="how many cases each row stands for")
    add("--weights", metavar="COLUMN", help="sampling weights")
    add("--clusters", metavar="COLUMN", help="resample whole clusters")
    add("--strata", metavar="COLUMN", help="resample within strata")
    add("--replicate-weights", **PATTERNS, help="columns of replicate weights; give --reweight too")


def _model(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("model").add_argument
    add("-k", "--factors", type=int, metavar="K", help="how many to extract (default: the recommended number)")
    add("--method", metavar="NAME", help="minres (default), paf, ml, gls, dwls or pca")
    _rotation(add)
    add("--max-iterations", type=int, metavar="N", help="the limit for each solver (default 5000)")
    add("--reflect", **PATTERNS, help="change the sign of these factors, such as F2")
    add("--preset", metavar="spss", help="follow SPSS's conventions")
    add("--seed", type=int, metavar="N", help="fixes the starts and the resamples (default 0)")


def _rotation(add: Callable[..., object], default: str = "oblimin") -> None:
    add("--rotation", metavar="NAME", help=f"oblimin, varimax, promax, geomin, none, and others (default {default})")
    add("--gamma", type=float, help="for oblimin (default 0)")
    add("--kappa", type=float, help="for --rotation crawford-ferguson (default 0)")
    add("--epsilon", type=float, help="for geomin and bi-geomin (default 0.01)")
    add("--power", type=float, help="for promax (default 4) and lp (default 1)")
    add("--zeros", type=int, metavar="N", help="for simplimax (default: all but one loading of each variable)")
    add("--target", metavar="FILE", help="rotate towards this matrix, whose empty cells are free")
    add("--oblique", action="store_true", default=None, help="let the factors correlate")
    add("--orthogonal", dest="oblique", action="store_false", help="keep them uncorrelated")
    add("--normalize", action=argparse.BooleanOptionalAction, help="Kaiser normalisation")
    add("--cureton-mulaik", dest="normalize", action="store_const", const="cureton-mulaik", help="weight rows by angle")
    add("--starts", type=int, metavar="N", help="random starts for the rotation")


def _resampling(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("resampling")
    either = group.add_mutually_exclusive_group()
    either.add_argument("--bootstrap", type=int, metavar="B", help="draw this many replicates")
    either.add_argument("--jackknife", action="store_true", help="leave out each row, or cluster, in turn")
    either.add_argument("--reweight", metavar="SCHEME", help="of the replicate weights: bootstrap, jackknife, brr, sdr")
    either.add_argument("--errors", choices=("sandwich", "information"), help="analytic errors, with no resampling")
    add = group.add_argument
    add("--fay", type=float, metavar="X", help="Fay's coefficient, for --reweight brr")
    add("--parametric", action="store_true", default=None, help="bootstrap normal samples, as for a matrix")
    add("--groups", type=int, metavar="G", help="with --jackknife, leave out each of G random groups instead")
    add(
        "--interval",
        choices=("auto", "debiased", "percentile", "normal", "bca"),
        help="for the bootstrap (default auto)",
    )
    add("--level", type=float, help="of the intervals (default 0.95)")
    add("--align", choices=("permutation", "procrustes"), help="how replicates are matched to the estimate")
    add("--start", choices=("auto", "warm", "cold"), help="where replicates start (default auto)")
    add(
        "--device",
        choices=("cpu", "gpu", "tpu"),
        help="where replicates are fitted (default: the CPU, until an accelerator proves faster)",
    )
    add("--threads", type=int, metavar="N", help="default: one for each core")


def _files(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("what to keep").add_argument
    add("--report", metavar="PAGE.html", help="write the whole analysis, with plots and intervals, as one page")
    add("--save", metavar="FIT.json", help="keep the fit, for `jaxfa score --fit`")


def _exploratory_output(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("what to show").add_argument
    add("--indices", action="store_true", default=None, help="add the fit indices")
    add("--sort", action="store_true", default=None, help="group the variables by factor")
    add("--blank", type=float, metavar="X", help="hide loadings smaller than this")


def _retention(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("rules").add_argument
    rules = "parallel, map, ekc, kaiser and reduced (default); fit, cross-validation, stability; or all"
    add("--rules", nargs="+", metavar="RULE", help=rules)
    add("--parallel", choices=("components", "factors"), help="whose eigenvalues to compare (default components)")
    add("--draws", type=int, metavar="N", help="for parallel analysis (default 1000)")
    add("--permute", action=argparse.BooleanOptionalAction, help="draw by shuffling the columns (default: if needed)")
    add("--quantile", type=float, metavar="Q", help="of the draws, to be exceeded (default 0.95)")
    add("-k", "--factors", type=int, metavar="K", help="the most to fit, for the rules that refit")
    add("--method", metavar="NAME", help="the extraction, for the rules that refit (default minres)")
    add("--seed", type=int, metavar="N", help="fixes the draws (default 0)")


def _scoring(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("scores").add_argument
    add("--fit", metavar="FIT.json", help="score by a fit from `jaxfa fit --save`, in place of fitting this file")
    add(
        "--scores",
        metavar="NAME",
        help="regression (default), bartlett, anderson-rubin, tenberge, component, unit, sum or mean; "
        "for a fit from ifa or lcfa, eap (default) or map",
    )
    add(
        "--limits",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="of the answers, to reverse items in a sum or mean",
    )
    add(
        "--impute",
        action=argparse.BooleanOptionalAction,
        help="score rows that have missing values (default: if the fit kept them)",
    )
    add("--keep", **PATTERNS, help="columns to copy beside the scores and not analyse, such as an identifier")


def _reliability(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("scale").add_argument
    either = command.add_argument_group("keys").add_mutually_exclusive_group()
    either.add_argument("--reverse", **PATTERNS, help="items that count negatively")
    either.add_argument("--auto-reverse", action="store_true", help="key each item by its correlation with the rest")
    either.add_argument("--scales", type=int, metavar="K", help="fit K factors, and assess the scale of each")
    add("-k", "--factors", type=int, metavar="K", help="behind omega; two or more give omega hierarchical (default 1)")
    add("--bootstrap", type=int, metavar="B", help="add intervals from this many replicates")
    add("--seed", type=int, metavar="N", help="fixes the resamples (default 0)")


def _confirmatory(command: argparse.ArgumentParser, *, needs_group: bool = False) -> None:
    add = command.add_argument_group("model").add_argument
    add(
        "--model",
        required=True,
        metavar="TEXT",
        help="in lavaan's syntax, as 'f =~ a + b + c'; or a file that holds it",
    )
    add("--method", metavar="NAME", help="ml (default), mlm, mlr, uls, gls, wls, or dwls (default for polychorics)")
    add("--std-lv", action="store_true", help="give the factors unit variance, and free their first loadings")
    add("--orthogonal", action="store_true", help="keep the factors uncorrelated")
    add("--parameterization", choices=("delta", "theta"), help="of ordinal items (default delta)")
    add("--rotation", metavar="NAME", help="of efa() blocks: oblimin (default), geomin, varimax, and others")
    add("--group", required=needs_group, metavar="COLUMN", help="each row's group")
    add("--partial", action="append", metavar="PARAMETER", help="one that may differ between the groups, as 'x3 ~ 1'")


def _invariance(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("steps").add_argument
    add("--through", choices=("thresholds", "metric", "scalar", "strict"), help="the last step (default strict)")
    add("--permutations", type=int, metavar="N", help="add p-values from this many shuffles of the groups")
    add("--seed", type=int, metavar="N", help="fixes the shuffles (default 0)")
    add("--report", metavar="PAGE.html", help="write the steps, with plots and a methods paragraph, as one page")


def _one_confirmatory(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("fit").add_argument
    add("--equal", **PATTERNS, help="what the groups share: thresholds, loadings, intercepts, residuals, and others")
    add("--meanstructure", action="store_true", help="estimate intercepts too")
    add("--reflect", **PATTERNS, help="change the sign of these factors")
    add("--modification", type=int, metavar="N", help="show the N largest modification indices")
    add("--seed", type=int, metavar="N", help="fixes the resamples (default 0)")


def _posterior(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("posterior").add_argument
    add("--model", metavar="TEXT", help="a confirmatory model or its file, in place of an exploratory fit")
    add("--std-lv", action="store_true", default=None, help="give its factors unit variance")
    add("--group", metavar="COLUMN", help="fit it to several groups")
    add("--equal", **PATTERNS, help="what the groups share, as for `jaxfa cfa`")
    add("--cross-loading-sd", type=float, metavar="X", help="free the loadings that it leaves out, under this prior")
    add("--draws", type=int, metavar="N", help="how many to keep, over all the chains (default 4000)")
    add("--chains", type=int, metavar="N", help="(default 4)")
    add("--warmup", type=int, metavar="N", help="each chain's transitions in a window of the warm-up (default 100)")
    add("--level", type=float, help="of the credible intervals (default 0.95)")
    add("--loading-sd", type=float, metavar="X", help="of the normal prior of each loading (default 1)")
    add("--variance-prior", type=float, nargs=2, metavar=("SHAPE", "SCALE"), help="inverse gamma (default 1 0.1)")
    add("--sort", action="store_true", default=None, help="group the variables by factor")
    add("--blank", type=float, metavar="X", help="hide loadings smaller than this")


def _validity(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("validity").add_argument
    add("--model", metavar="TEXT", help="a confirmatory model or its file, in place of an exploratory fit")
    add("--bootstrap", type=int, metavar="B", help="add intervals from this many replicates")


def _competing(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("models").add_argument
    either = command.add_mutually_exclusive_group(required=True).add_argument
    either("--model", dest="models", action="append", metavar="TEXT", help="a model or its file; repeat it for each")
    either("-k", "--factors", type=int, nargs="+", metavar="K", help="numbers of exploratory factors")
    add("--method", metavar="NAME", help="as for `jaxfa cfa` or `jaxfa fit`")


def _family(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("model").add_argument
    add("--family", required=True, metavar="MODULE:NAME", help="a jaxfa.Family that Python can import")
    add("--seed", type=int, metavar="N", help="fixes the starts and the resamples (default 0)")


def _items(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("model").add_argument
    add("-k", "--factors", type=int, required=True, metavar="K", help="from 1 to 12")
    _rotation(add)
    add("--likelihood-starts", type=int, metavar="N", help="of the search for the maximum (default 4)")
    add("--integration-tolerance", type=float, metavar="X", help="the error to allow in the log likelihood")
    _likelihood(add)


def _classes(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("model").add_argument
    add("-k", "--factors", type=int, required=True, metavar="K", help="how many discrete factors")
    add("--factor-levels", type=int, nargs="+", metavar="N", help="of every factor, or of each (default 2)")
    _response_families(add)
    add("--correlated", action="store_true", help="let the factors be associated")
    add("--penalty", type=float, metavar="X", help="keeps probabilities off 0 and 1; 0 is plain ML (default 1)")
    add("--starts", type=int, metavar="N", help="random ones (default 64)")
    _likelihood(add)


def _components(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("model").add_argument
    add("-k", "--factors", type=int, required=True, metavar="K", help="how many components")
    _response_families(add)
    add("--offset", metavar="COLUMN", help="holds the log of each row's size; or total, for the log of its total count")
    add("--penalty", type=float, metavar="X", help="keeps the estimates finite; 0 is plain ML (default 1)")
    add("--scale", action=argparse.BooleanOptionalAction, help="standardise normal columns (default: beside others)")
    add("--extraction-starts", type=int, metavar="N", help="of the search for the minimum (default: from 48 to 1)")
    _rotation(add, "none")
    _likelihood(add)


def _response_families(add: Callable[..., object]) -> None:
    names = "binary, ordinal, nominal, normal, poisson or negative-binomial"
    add(
        "--family",
        dest="families",
        **PATTERNS,
        help=f"{names}: for all columns, or for some as in 'A*=nominal' (default: by values)",
    )


def _likelihood(add: Callable[..., object]) -> None:
    add("--max-iterations", type=int, metavar="N", help="the limit for each search (default 2000)")
    add("--seed", type=int, metavar="N", help="fixes the starts and the resamples (default 0)")


def _look(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("what to show").add_argument
    add("--sort", action="store_true", default=None, help="group the variables by factor")
    add("--blank", type=float, metavar="X", help="hide loadings smaller than this")


def _output(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("output").add_argument
    add("--digits", type=int, metavar="N", help="decimal places (default 2)")
    add("--export", metavar="FILE", help="also write the result as .csv, .md, .tex or .html")
    add("--json", action="store_true", help="print one JSON object instead of tables")
    add("--no-cache", dest="cache", action="store_false", help="neither read nor keep compiled code")


COMMANDS = {
    "describe": ("give each variable's mean, SD, skewness and category counts", "", (_data, _output)),
    "check": ("say whether the data suits a factor analysis", "", (_data, _output)),
    "retain": ("suggest how many factors to keep", "--rules all", (_retention, _data, _output)),
    "fit": (
        "extract and rotate factors, and find how stable they are",
        "--factors 3 --bootstrap 2000 --report page.html",
        (_model, _resampling, _exploratory_output, _files, _data, _output),
    ),
    "score": (
        "give each row its factor scores, as CSV",
        "--factors 3 --export scores.csv",
        (_scoring, _model, _data, _output),
    ),
    "cfa": (
        "test a measurement model",
        "--model 'visual =~ x1 + x2 + x3; speed =~ x7 + x8 + x9'",
        (_confirmatory, _one_confirmatory, _resampling, _files, partial(_data, by_model=True), _output),
    ),
    "invariance": (
        "test whether a model measures the same in several groups",
        "--model 'visual =~ x1 + x2 + x3; speed =~ x7 + x8 + x9' --group school",
        (partial(_confirmatory, needs_group=True), _invariance, partial(_data, by_model=True), _output),
    ),
    "posterior": (
        "give Bayesian estimates and credible intervals",
        "--factors 3 --draws 4000",
        (_posterior, _model, _files, _data, _output),
    ),
    "ifa": (
        "fit graded-response or 2PL factors to ordered or binary items",
        "--factors 2 --errors sandwich",
        (_items, _resampling, _look, _files, partial(_data, by_rows=True), _output),
    ),
    "lcfa": (
        "fit discrete factors, which sort the rows into latent classes",
        "--factors 2 --save classes.json",
        (_classes, _resampling, _look, _files, partial(_data, by_rows=True), _output),
    ),
    "epca": (
        "find the principal components of counts, or of binary, ordered or mixed data",
        "--factors 3 --scale --rotation varimax",
        (_components, _resampling, _look, _files, partial(_data, by_rows=True), _output),
    ),
    "model": (
        "fit a model of your own",
        "--family my_models:EqualErrors --bootstrap 2000",
        (_family, _resampling, _files, _data, _output),
    ),
    "compare": ("tabulate the fit of competing models", "--factors 2 3", (_competing, _data, _output)),
    "validity": (
        "find the AVE, composite reliability and HTMT of a model's factors",
        "--model 'visual =~ x1 + x2 + x3; speed =~ x7 + x8 + x9' --bootstrap 2000",
        (_validity, _model, _data, _output),
    ),
    "reliability": (
        "find alpha and omega for a sum of items",
        "--columns x4:x6 --bootstrap 2000",
        (_reliability, _data, _output),
    ),
}
