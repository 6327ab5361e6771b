import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxfa
from jaxfa.models.cfa.completion import Rules, Written
from jaxfa.models.cfa.equality import specified
from jaxfa.models.cfa.syntax import parse, quoted
from tests.support import NINE, THREE, assert_close

COLUMNS = ["x1", "x2", "x3", "x4", "größe", "item 5"]
PIECES = [
    *COLUMNS,
    "f",
    "g",
    "NA",
    "a",
    "1",
    "0",
    "-.5",
    "1e999",
    "`item 5`",
    *"+*;\n#!()~`|:/?,'-",
    "=~",
    "~~",
    "f =~ x1 + x2",
    "start(",
    "c(",
    "efa(a)*",
    "~*~",
]


def table(model):
    return specified([Written.checked(parse(model, 0, 1), COLUMNS)], Rules()).table


@pytest.mark.parametrize(
    "model",
    [
        "f=~x1+a*x2+a*x3+größe;x1~~(-0.5)*größe",
        "\ufeff# one factor\r\nf =~ x1 +   ! the marker\r\n  a*x2\r\n + a*x3 + `größe`\r\n\r\nx1 ~~ -.5*größe;;",
        "f =~ 1*x1 + a*x2 + NA*x2\nf =~ a*NA*x3 + größe\nx1 ~~ -5e-1*größe\ngröße ~~ x1",
        "f\n  =~ + x1 +\n + a*x2 + a*x3 + größe\rx1 ~ ~ (-1/2)*größe +",
        'model <- \'\nf = ~ x1 + "a"*x2 + label("a")*x3 + größe\nx1 ~~ -sqrt(2^-2)*größe\n\'',
        "f =\u02dc x1\u00a0+ a\u2217x2 + a*x3\u200b + gro\u0308ße; x1 \u223c\u223c \u22120.5*größe",
        "f =~ x1 + a*x2 + equal('f=~x2')*x3 + größe; x1 ~~ c(-0.5)*größe",
    ],
)
def test_layout_and_comments_change_nothing(model):
    assert table(model).equals(table("f =~ x1 + a*x2 + a*x3 + größe\nx1 ~~ -0.5*größe"))


def test_a_label_joins_parameters_and_shares_a_fixed_value():
    rows = table("f =~ a*x1 + a*x2 + b*x3 + b*x4")[:4]
    assert (list(rows["free"]), list(rows["value"][:2])) == ([0, 0, 1, 1], [1, 1])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("f =~ x1 + x2\n\ng =~ x3 + grösse", "line 3.*Did you mean 'größe'"),
        ("f =~ x1 +\n X2", "line 2.*Did you mean 'x2'"),
        ("f =~ x1 x2", "expected one name"),
        ("f =~ x1 + x2 +\ng =~ x3", "line 2.*two operators"),
        ("f =~ +", "a name is missing"),
        ("f =~ x1 + (1/0)*x2", "expected a number"),
        ("f =~ x1 + equal('f=~x9')*x2", "does not write"),
        ("f =~ x1 + x2; g =~ x3 + x4; f ~ g; g ~ f", "feedback loops"),
        ("f =~ x1 + x2; x2 ~ f", "both an indicator"),
        ("f =~ x1 + x2; x1 | t1", "is for ordinal variables"),
        ("f =~ x1 + c(1,)*x2", "an entry is missing"),
        ("efa(a)*f =~ x1 + x2; efa(a)*g =~ x3 + x4", "the same observed indicators"),
        ("f =~ x1 + a*x2; d := 2*a", "defined parameters"),
        ("f =~ x1 + c(a, b)*x2", "multiple groups"),
        ("f =~ x1 + a*x2; a > 0", "inequality"),
        ("group: 1\nf =~ x1 + x2", "groups, levels"),
        ("f <~ x1 + x2", "formative"),
        ("f =~ x1 + g; g =~ x2 + f", "its own indicator"),
        ("x1 =~ x1 + x2 + x3", "its own indicator"),
        ("f =~ 1*x1 + 2*x1", "two different values"),
        ("f =~ a*x1 + 2*a*x2", "fixed at different values"),
        ("# nothing", "empty"),
    ],
)
def test_an_error_gives_the_line_and_the_cause(model, message):
    with pytest.raises(jaxfa.InputError, match=message):
        table(model)


@settings(max_examples=600)
@given(st.one_of(st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join), st.text(max_size=20)), st.booleans())
def test_any_text_gives_a_model_or_an_input_error(text, after_a_factor):
    with contextlib.suppress(jaxfa.InputError):
        assert not table("f =~ x1 + x2 " * after_a_factor + text).duplicated(["lhs", "op", "rhs"]).any()


@given(st.text(st.characters(exclude_characters="`\n\r\v\u2028"), min_size=1))
def test_any_name_can_be_written(name):
    assert parse(f"f =~ {quoted(name)}")[0].rhs == name


def test_starting_values_names_in_other_scripts_and_a_column_named_as_a_factor_change_no_estimate():
    data = NINE.rename(columns={"x1": "चिंता1"}).assign(visual="unused")
    model = THREE.replace("x1", "चिंता1").replace("x2", "start(.5)*x2").replace("x3", "2?x3")
    assert_close(jaxfa.cfa(model, data).estimates, jaxfa.cfa(THREE, NINE).estimates)
