"""Answers in words, and the layouts of survey tools. The files in exports/ are made up, in each tool's layout."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxfa

EXPORTS = Path(__file__).parent / "exports"
ROWS = [[4, 2, 2], [2, 4, 3], [4, 4, 4], [1, 2, 1], [5, 3, 4], [3, 3, 2]]
AGREE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
WORDS = pd.DataFrame(ROWS, columns=list("abc")).map(lambda value: AGREE[value - 1])


@pytest.mark.parametrize(
    ("name", "columns", "levels", "skipped"),
    [
        ("qualtrics.csv", "Q1_*", AGREE, {"rows of wordings": "2-3"}),
        ("surveymonkey.csv", "I am *", AGREE, {}),
        ("google_forms.csv", "* [I am *]", AGREE, {}),
        ("microsoft_forms.xlsx", "I am calm:I am kind", None, {}),
        ("limesurvey.csv", "G01Q01[*]", [f"AO0{code}" for code in range(1, 6)], {}),
        ("redcap.csv", "mood_?", None, {}),
    ],
)
def test_an_export_gives_its_answers(name, columns, levels, skipped):
    expected = ROWS + [[np.nan] * 3] * (name == "redcap.csv")
    chosen, whole = (jaxfa.read(EXPORTS / name, columns=choice, levels=levels) for choice in (columns, None))
    np.testing.assert_array_equal(chosen, expected)
    np.testing.assert_array_equal(whole[chosen.columns], expected)
    assert whole.attrs["skipped"] == skipped
    if levels:
        with pytest.raises(jaxfa.InputError) as refusal:
            jaxfa.correlate(jaxfa.read(EXPORTS / name), columns=columns)
        assert f"levels={levels}" in str(refusal.value)


def test_a_question_with_one_column_keeps_its_name():
    names = list(jaxfa.read(EXPORTS / "surveymonkey.csv"))
    assert names[7:] == ["Red", "Other (please specify)", "Do you drive?", "Anything else?"]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "dta"])
def test_levels_hold_whatever_the_case_the_spacing_and_the_format(tmp_path, ending):
    data = WORDS.assign(d=["None", "some", "A LOT", "Don\N{RIGHT SINGLE QUOTATION MARK}t know", "none", "a  lot"])
    data.loc[0, "a"] = " agree "
    data.loc[4, "a"] = "Strongly\N{NO-BREAK SPACE}Agree"
    path = tmp_path / f"data.{ending}"
    if ending == "dta":
        data.to_stata(path, write_index=False, version=118)
    else:
        getattr(data, {"xlsx": "to_excel"}.get(ending, f"to_{ending}"))(path, index=False)
    found = jaxfa.read(path, levels={"*": AGREE, "d": ["none", "some", "a lot"]}, missing_codes="don't know")
    np.testing.assert_array_equal(found, np.c_[ROWS, [1, 2, 3, np.nan, 1, 3]])


def test_levels_may_name_only_the_ends_and_may_look_like_missing_values(saved):
    path = saved("age,a,b\n2,Never,N/A\n3,2,yes\n3,Always,N/A\n2,3,yes\n")
    found = jaxfa.read(path, levels={"*": ["Never", "2", "3", "Always"], "b": ["N/A", "yes"]})
    assert found.to_numpy().T.tolist() == [[2, 3, 3, 2], [1, 2, 4, 3], [1, 2, 1, 2]]


@pytest.mark.parametrize("form", ["{} - {}", "{} = {}", "{}. {}", "{}-{}", "({}) {}", "{} ({})", "{1} ({0})"])
def test_an_answer_that_carries_its_number_reads_as_that(saved, form):
    data = WORDS.map(lambda word: form.format(AGREE.index(word) + 1, word))
    assert jaxfa.read(saved(data.to_csv(index=False))).to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        (AGREE[1:], "'a' has 'Strongly disagree', first in row 5 of the file"),
        (["Never", "Often"], "No column holds .* found are 'Strongly disagree', 'Disagree'"),
        ([*AGREE, "agree"], "different answers"),
        ("Agree", "list of answers"),
        ({"z*": AGREE}, "No column matches"),
    ],
)
def test_levels_that_do_not_suit_the_file_are_refused(saved, levels, message):
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.read(saved(WORDS.to_csv(index=False)), levels=levels)
