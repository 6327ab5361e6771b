"""Fitting a confirmatory model."""

from collections.abc import Sequence
from typing import Any, Unpack

from jaxfa.errors import InputError, warn_once
from jaxfa.models.cfa.equality import Equality
from jaxfa.models.cfa.fit import Confirmatory
from jaxfa.models.cfa.problem import ModelOptions, Problem


def cfa(
    model: str,
    data: Any,
    *,
    group: Any = None,
    equal: str | Sequence[str] | None = None,
    partial: str | Sequence[str] | None = None,
    **options: Unpack[ModelOptions],
) -> Confirmatory:
    """Fit a factor model that is written in lavaan's syntax, to one group or to several.

    Args:
        model: Statements with `=~`, `~`, `~~`, `~ 1` and `|`, on lines of their own or between semicolons.
        data: A frame or array with a row for each case, or a declared matrix. Only the model's variables are used.
        group: The name of the column that holds each row's group, or a label for each row.
        equal: What the groups share: any of `"thresholds"`, `"loadings"`, `"intercepts"`, `"residuals"`,
            `"residual.covariances"`, `"means"`, `"lv.variances"`, `"lv.covariances"` and `"regressions"`.
        partial: Parameters that may differ all the same, such as `"x3 ~ 1"`, `"visual =~ x2"` or `"x1 | t2"`.
        std_lv: Set each factor's scale by a unit variance, and not by its first loading.
        meanstructure: Estimate intercepts too. Any `~ 1`, groups, clusters, or `missing="fiml"`, turns this on.
        orthogonal: Fix the factors' covariances at zero, unless the model frees them.
        method: `"ml"`; `"mlm"` or `"mlr"`, which add robust errors and a scaled test; `"uls"`, `"gls"`, `"wls"`; or
            `"dwls"` (also `"wlsmv"`). The default is `"dwls"` for ordinal items, and otherwise `"ml"`, which becomes
            `"mlr"` if there are sampling weights, clusters or strata.
        correlation: `"pearson"`, which analyses covariances; `"polychoric"` for ordinal items; or `"mixed"`, which
            takes the variables of few values as ordinal. By default ordered categories are ordinal, as are items that
            are all binary, unless the other options need covariances. A covariate is never ordinal.
        ordinal: The ordinal variables, where the others are continuous.
        parameterization: For ordinal items, `"delta"` (the default) or `"theta"`, in which their residual variances
            are parameters. Equal `"residuals"` turn that on.
        rotation: For `efa()` blocks, any rotation that `efa` takes, your own included. The default is `"oblimin"`.
        oblique: With `normalize`, as for `efa`.
        level: Of the intervals, 0.95 by default.
        device: Where the solver runs, as for `efa`.
        options: `missing`, `weights`, `frequencies`, `clusters` and the rest, as for `correlate`.

    >>> import jaxfa
    >>> fit = cfa("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9", jaxfa.example())
    >>> print(fit.indices.test)
    85.31 on 24 df, p < .001
    """
    equality = Equality.checked(equal, partial)
    if group is None and any(equality):
        raise InputError("equal and partial are constraints across groups. Give group too, or leave them out.")
    if equality.partial and not equality.kinds:
        raise InputError("partial lists the exceptions to equal. Give equal too, as in equal=['loadings'].")
    fit = Problem.checked(model, data, group, options).fitted(equality)
    warn_once(fit.notes, converged=fit.converged)
    return fit
