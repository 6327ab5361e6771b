"""The command's arguments. An option that is left out takes its default from the Python verb."""

import argparse
from typing import Any, NoReturn

from jaxfa import __version__
from jaxfa.errors import InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="jaxfa", description="Factor analysis, with fast bootstrap and jackknife intervals.")
    top.add_argument("--version", action="version", version=f"jaxfa {__version__}")
    fit = top.add_subparsers(dest="command", required=True).add_parser(
        "fit",
        help="extract and rotate factors",
        usage="%(prog)s FILE [--factors K] [options]",
        description="Extract and rotate factors, and optionally resample them.",
        epilog="Example: jaxfa fit example:holzinger9 --factors 3 --bootstrap 2000",
    )
    fit.add_argument("file", metavar="FILE", help="a text, Excel, SPSS, Stata or Parquet file, or example:holzinger9")
    fit.add_argument(
        "-k", "--factors", type=int, metavar="K", help="how many to extract (default: by parallel analysis)"
    )
    for add in (_data, _model, _resampling, _output):
        add(fit)
    return top


def given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}


def _data(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("data").add_argument
    patterns: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    add("--columns", **patterns, help="analyse only these: names, patterns like 'A*', or ranges like A1:A5")
    add("--exclude", **patterns, help="leave these out")
    add("--correlation", metavar="NAME", help="pearson (default), covariance, spearman, polychoric or mixed")
    add("--ordinal", **patterns, help="for mixed correlations (default: the columns of few values)")
    add("--missing", metavar="NAME", help="listwise (default), pairwise or fiml")
    add(
        "--missing-codes", nargs="+", action="extend", metavar="CODE", help="values that mean no answer: -99, or 'A*=9'"
    )
    add("--as-is", action="store_true", help="analyse what look like respondent numbers or missing codes")

    add = command.add_argument_group("file").add_argument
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
    add("--replicate-weights", **patterns, help="columns of replicate weights; give --reweight too")


def _model(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("model").add_argument
    add("--method", metavar="NAME", help="minres (default), paf, ml, gls, dwls or pca")
    add("--rotation", metavar="NAME", help="oblimin (default), varimax, promax, geomin, none, and others")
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
    add("--max-iterations", type=int, metavar="N", help="the limit for each solver (default 5000)")
    add("--preset", metavar="spss", help="follow SPSS's conventions")
    add("--seed", type=int, metavar="N", help="fixes the starts and the resamples (default 0)")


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
    add("--interval", choices=("percentile", "normal", "bca"), help="for the bootstrap (default percentile)")
    add("--level", type=float, help="of the intervals (default 0.95)")
    add("--align", choices=("permutation", "procrustes"), help="how replicates are matched to the estimate")
    add("--start", choices=("auto", "warm", "cold"), help="where replicates start (default auto)")
    add("--threads", type=int, metavar="N", help="default: one for each core")


def _output(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("output").add_argument
    add("--sort", action="store_true", default=None, help="group the variables by factor")
    add("--blank", type=float, metavar="X", help="hide loadings smaller than this")
    add("--digits", type=int, metavar="N", help="decimal places (default 2)")
    add("--json", action="store_true", help="print one JSON object instead of tables")
    add("--no-cache", dest="cache", action="store_false", help="neither read nor keep compiled code")
