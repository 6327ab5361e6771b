import json
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyreadstat
import pytest

import jaxfa
from jaxfa.cli.main import main
from tests.support import ITEMS, NINE, assert_close, holed, quietly

CLEAN = holed(NINE[:60]).round(4).rename(columns={"x1": "größe", "x2": "mood, today"})
PLAIN = CLEAN.to_csv(index=False)
GERMAN = CLEAN.to_csv(index=False, sep=";", decimal=",")
HEAD, BODY = PLAIN.split("\n", 1)
SAVED = {
    "semicolons": GERMAN,
    "tabs with decimal commas": CLEAN.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "spaces": CLEAN.to_csv(index=False, sep=" ", na_rep="NA"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "utf-16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": PLAIN.replace("\n", "\r"),
    "title": "Survey, wave 1\n\n" + GERMAN,
    "padded title": "Survey" + "," * 8 + "\nExported,2024" + "," * 7 + "\n" + PLAIN,
    "separator hint": "sep=;\n" + GERMAN,
    "empty rows": f"\n{HEAD}\n,,,,,,,,\n{BODY}\n\n,,,,,,,,\n",
    "empty columns": "".join(f",{line},\n" for line in PLAIN.splitlines()),
    "question wordings": f"{HEAD}\n{','.join(['How are you?'] * 9)}\n{BODY}",
    "footnote": PLAIN + "\nSource: our own survey\n",
    "repeated header": CLEAN[:30].to_csv(index=False) + CLEAN[30:].to_csv(index=False),
    "pandas index": CLEAN.to_csv(),
    "pandas index saved twice": CLEAN.to_csv(index_label="Unnamed: 0"),
    "r write.csv": CLEAN.to_csv(na_rep="NA", quoting=2),
    "r write.table": CLEAN.to_csv(sep="\t", index_label=False, na_rep="NA"),
    **{f"gaps as {mark!r}": CLEAN.to_csv(index=False, na_rep=mark) for mark in (".", " ", "#NULL!", "N/A")},
}


def assert_is_clean(frame):
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), CLEAN, check_column_type=False)


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_data(saved, way):
    assert_is_clean(jaxfa.read(saved(SAVED[way])))


ROWS = [[4, 2, 2], [2, 4, 3], [4, 4, 4], [1, 2, 1], [5, 3, 4], [3, 3, 2]]


def lines(template):
    return "".join(template.format(*row, row=number) + "\n" for number, row in enumerate(ROWS, 1))


def items(path, **options):
    return jaxfa.read(path, columns=["a", "b", "c"], **options).to_numpy(float).tolist()


def test_every_skipped_row_and_column_is_reported(saved):
    body = lines("{row},{},{},{},").replace("4,2,2,", "4,2,2,ask again")
    text = f"Wave 1\n\nid,a,b,c,\nWho?,Calm?,Bold?,Kind?,\n{body}id,a,b,c,\n{body[19:]}Total,34,34,30,\nSource: us\n"
    frame = jaxfa.read(saved(text))
    assert frame[["a", "b", "c"]].to_numpy().tolist() == ROWS + ROWS[1:]
    assert frame.attrs["skipped"] == {
        "rows above the names": "1",
        "blank rows": "2",
        "rows of wordings": "4",
        "repeated headers": "11",
        "rows of summaries": "17",
        "rows of notes": "18",
        "columns without a name": "5",
    }


@pytest.mark.parametrize(
    "foot",
    [
        "M,3.17,3,2.67\nSD,1.47,0.89,1.21",
        "Moyenne,3.2,3,2.7\nMédiane,3.5,3,2.5",
        ",3.167,3,2.667",
        ",19,18,16",
        "N,6,,",
    ],
)
@pytest.mark.parametrize("who", ["{row}", "P{row}"])
def test_a_row_of_statistics_is_no_case(saved, foot, who):
    assert items(saved("id,a,b,c\n" + lines(who + ",{},{},{}") + foot)) == ROWS


def test_a_case_that_looks_like_a_summary_is_kept(saved):
    assert items(saved("id,a,b,c\n" + lines("{row},{},{},{}") + "7,3.17,3,2.67"))[-1] == [3.17, 3, 2.67]
    assert len(items(saved("sex,a,b,c\n" + lines("F,{},{},{}") + lines("M,{},{},{}")))) == 12
    people = "".join(
        f"{name},{a},{b},{c}\n" for name, (a, b, c) in zip(["Al", "Bo", "Cy", "Di", "SD", "Max"], ROWS, strict=True)
    )
    assert items(saved("name,a,b,c\n" + people)) == ROWS


@pytest.mark.parametrize(
    ("row", "codes"), [("P0,,,", None), ("P0,refused,Refused,refused", "refused"), (",-,-,-", "-")]
)
def test_a_respondent_who_gave_no_numbers_is_a_case_at_either_end(saved, row, codes):
    found = items(saved(f"id,a,b,c\n{row}\n" + lines("P{row},{},{},{}") + row), missing_codes=codes)
    np.testing.assert_array_equal(found, [[np.nan] * 3, *ROWS, [np.nan] * 3])


def test_only_the_chosen_columns_decide_the_decimal_mark(saved):
    values = [[3.333, 7.75, 1], [4.5, 2.125, 2], [0.375, 1.286, 3]]
    assert items(saved("version;a;b;c\n2.1;3,333;7,75;1\n2.1;4,5;2,125;2\n2.1;0,375;1,286;3\n")) == values
    frame = jaxfa.read(saved('devices,a,b,c\n"1,3",3.333,7.75,1\n2,4.5,2.125,2\n1,0.375,1.286,3\n'))
    assert (frame["devices"].tolist(), frame[["a", "b", "c"]].to_numpy().tolist()) == (["1,3", 2, 1], values)


@pytest.mark.parametrize("cell", ["3,4", "1_2", "2,3,5", "3/4", "02-Jan"])
@pytest.mark.parametrize("age", ["25", "25,75"])
def test_a_double_answer_is_text_and_its_row_is_named(saved, cell, age):
    frame = jaxfa.read(saved("Title\na;b;c;age\n" + lines("{};{};{};3{row}") + f"2;{cell};4;{age}"))
    with pytest.raises(jaxfa.InputError, match=f"'b' has '{cell}' in row 9 of the file"):
        jaxfa.correlate(frame)


def test_a_column_without_a_name_moves_no_other(saved):
    frame = jaxfa.read(saved("id,a,b,c,\n" + lines("{row},{},{},{},9")))
    assert (list(frame), frame["a"].tolist()) == (["id", "a", "b", "c", "column 5"], [row[0] for row in ROWS])
    assert items(saved("a,b,c,comment\n" + lines("{},{},{}").replace("4,4,4", "4,4,4,too long"))) == ROWS


def test_row_labels_become_the_index(saved):
    assert list(jaxfa.read(saved(CLEAN.rename(index=lambda row: f"p{row}").to_csv())).index[:2]) == ["p0", "p1"]


@pytest.mark.parametrize(
    ("content", "message", "options", "first"),
    [
        (
            "a;b\n1,234;2\n3,456;4\n",
            "'3,456' in the column 'a' could have decimals or thousands",
            {"decimal": ","},
            1.234,
        ),
        ("a;b\n1.234;2\n3.456;4\n", "decimals or thousands", {"decimal": ","}, 1234),
        ("3,4,5\n1,2,2\n", "Row 1 of the file holds numbers", {"header": 0}, 3),
    ],
)
def test_an_ambiguous_file_names_the_cause_and_the_option(saved, content, message, options, first):
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.read(saved(content))
    assert jaxfa.read(saved(content), **options).iloc[0, 0] == first


def test_grouped_thousands_are_read_by_the_files_own_decimal_mark(saved):
    assert jaxfa.read(saved("a;b\n1.234;2,5\n12.345.678;4\n")).a.tolist() == [1234, 12345678]
    assert jaxfa.read(saved('a,b\n"1,234",2.5\n7,4\n')).a.tolist() == [1234, 7]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "data.csv", "empty"),
        ("a,b,c\n", "data.csv", "no rows"),
        ("a,b,c\n1,2,3\n1,4,5,6\n2,2,2\n", "data.csv", "Row 3 .* more values"),
        ("a,b,c\n1,2,3\n1,4\n2,2,2\n", "data.csv", "Row 3 .* fewer values"),
        ("a,b,c\n1,2,\n1,4,5,\n2,2,2\n", "data.csv", "Row 3 .* more values"),
        ("a b c\n1 2 3\n1   4\n2 2 2\n", "data.txt", "Row 3 .* fewer values"),
        ("# a b\n1 2\n3 4\n", "data.txt", "Row 2 .* fewer values"),
        ("id,a,b\n1,4,2,9\n2,4,3,9\n3,1,2,9\n", "data.csv", "Row 2 .* more values"),
        ('note,a,b\nok,1,2\n"so-so,3,4\nok,2,2\n5",1,1\nok,2,1\n', "data.csv", "Row 3 .* quotation mark"),
        ('a,b,note\n1,2,ok\n3,4,"so-so\n2,2,ok\n1,1,ok\n', "data.csv", "Row 3 .* quotation mark"),
        ("a;b\n1,25;2\n3,75;4.5\n", "data.csv", "point, as in '4.5' in the column 'b', and a decimal comma"),
        *((PLAIN, f"data.{suffix}", "Cannot read") for suffix in ("xlsx", "sav", "dta", "parquet")),
    ],
    ids=range(15),
)
def test_a_broken_file_is_refused(saved, content, name, message):
    with pytest.raises(jaxfa.InputError, match=message):
        jaxfa.read(saved(content, name))


def test_excel(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        CLEAN.to_excel(book, sheet_name="answers", startrow=3, startcol=1, index=False)
        book.sheets["answers"]["A1"] = "Our survey"
        pd.DataFrame({"About": ["Collected in May"]}).to_excel(book, sheet_name="read me")
    assert_is_clean(jaxfa.read(path))
    with pd.ExcelWriter(path, mode="a") as book:
        NINE.corr().to_excel(book, sheet_name="matrix")
    with pytest.raises(jaxfa.InputError, match="'answers', 'matrix'"):
        jaxfa.read(path)
    assert_close(jaxfa.read(path, sheet="matrix", matrix="correlations", n=301).matrix, NINE.corr(), 1e-14)


def test_spss_stata_and_parquet_keep_numbers_and_declared_gaps(tmp_path):
    data = holed(ITEMS)
    coded = data.fillna(9).assign(x1=data.x1.fillna(-98))
    ranges = {name: [9] for name in data} | {"x1": [{"lo": -99, "hi": -90}]}
    labels = {"x2": {0: "no", 1: "yes"}}
    pyreadstat.write_sav(coded, tmp_path / "a.sav", missing_ranges=ranges, variable_value_labels=labels)
    data.to_stata(tmp_path / "a.dta", write_index=False, value_labels=labels)
    data.to_parquet(tmp_path / "a.parquet")
    for suffix in ("sav", "dta", "parquet"):
        np.testing.assert_array_equal(jaxfa.read(tmp_path / f"a.{suffix}"), data)


@pytest.mark.parametrize("ending", ["csv.gz", "csv.bz2", "csv.xz", "zip", "feather", "por", "xpt"])
def test_other_formats(tmp_path, ending):
    path, data = tmp_path / f"data.{ending}", holed(ITEMS).assign(x1=0.0)
    write = {
        "feather": lambda: data.to_feather(path),
        "por": lambda: pyreadstat.write_por(data, str(path)),
        "xpt": lambda: pyreadstat.write_xport(data, str(path)),
    }
    write.get(ending, lambda: data.to_csv(path, index=False))()
    np.testing.assert_array_equal(jaxfa.read(path), data)


def test_a_folder_of_parquet_files_is_one_table(tmp_path):
    for part, rows in enumerate((NINE[:100], NINE[100:])):
        rows.to_parquet(tmp_path / f"part-{part}.parquet", index=False)
    np.testing.assert_array_equal(jaxfa.read(tmp_path), NINE)


def test_a_date_out_of_range_blocks_nothing_and_is_no_item(tmp_path):
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(NINE.assign(born=[1e13] + [1.3e10] * 300), path, variable_format={"born": "DATE11"})
    assert jaxfa.read(path)["born"][1].year == 1994
    assert jaxfa.correlate(jaxfa.read(path), exclude="born").n == 301
    with pytest.raises(jaxfa.InputError, match="not numbers in 'born'"):
        jaxfa.correlate(jaxfa.read(path))


def test_labels_of_variables_reach_the_tables(tmp_path):
    labels = {"x1": "Visual perception", "x9": "Capitals"}
    pyreadstat.write_sav(NINE, tmp_path / "a.sav", column_labels=labels)
    NINE.to_stata(tmp_path / "a.dta", write_index=False, variable_labels=labels)
    for name in ("a.sav", "a.dta"):
        assert jaxfa.read(tmp_path / name).attrs["labels"] == labels
    fit = jaxfa.efa(jaxfa.read(tmp_path / "a.sav"), 3)
    assert all("Visual perception" in str(result) for result in (fit, jaxfa.bootstrap(fit, 20)))


def test_a_hidden_sheet_is_passed_over_unless_it_is_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        CLEAN.to_excel(book, sheet_name="answers", index=False)
        ITEMS.to_excel(book, sheet_name="lookup", index=False)
        book.sheets["lookup"].sheet_state = "hidden"
    assert_is_clean(jaxfa.read(path))
    np.testing.assert_array_equal(jaxfa.read(path, sheet="lookup"), ITEMS)


def test_an_ordered_arrow_dictionary_is_ordinal(tmp_path):
    words = pa.array(["no", "seldom", "often", "yes"])
    table = pa.table(
        {
            name: pa.DictionaryArray.from_arrays(ITEMS[name].to_numpy("int8"), words, ordered=True)
            for name in ("x1", "x4", "x6")
        }
    )
    pyarrow.feather.write_feather(table, tmp_path / "a.feather")
    expected = jaxfa.correlate(ITEMS[["x1", "x4", "x6"]], method="polychoric").matrix
    for data in (table, table.to_pandas(types_mapper=pd.ArrowDtype), jaxfa.read(tmp_path / "a.feather")):
        assert_close(quietly(jaxfa.efa, data, 1).matrix, expected)


def test_a_missing_reader_names_its_extra(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(jaxfa.InputError, match=r"jaxfa\[spss\]"):
        jaxfa.read(saved("", "a.sav"))


MATRIX = [[1, 0.3, -0.4, 0.1], [0.3, 1, 0.5, 0.2], [-0.4, 0.5, 1, 0.25], [0.1, 0.2, 0.25, 1]]
LABELLED = pd.DataFrame(MATRIX, list("abcd"), list("abcd"))
PRINTED = {
    "full": LABELLED.to_csv(),
    "no row labels": LABELLED.to_csv(index=False),
    "named corner": LABELLED.to_csv(index_label="item"),
    "write.table": LABELLED.to_csv(index_label=False, sep=" "),
    "upper": LABELLED.where(~np.tri(4, k=-1, dtype=bool)).to_csv(),
    "lower": "a,b,c,d\n1\n.3,1\n-.4,.5,1\n.1,.2,.25,1\n",
    "row labels only": "a;1\nb;0,3;1\nc;-0,4;0,5;1\nd;0,1;0,2;0,25;1\n",
    "no diagonal": ",a,b,c\nb,.3\nc,-.4,.5\nd,.1,.2,.25\n",
    "apa": "Table 1\nVariable\tM\tSD\t1\t2\t3\n1. a\t3.1\t.9\t\N{EM DASH}\n2. b\t2.2\t1.1\t.30**\t(.81)\n"
    "3. c\t4.0\t.7\t\N{MINUS SIGN}.40**\t.50***\t\N{EM DASH}\n4. d\t3.3\t1.0\t.10\t.20*\t.25*\nNote. *p < .05\n",
    "dashes": "a\t-\nb\t.3\t-\nc\t-.4\t.5\t-\nd\t.1\t.2\t.25\t-\n",
    "bare": "1.00\n .30 1.00\n-.40  .50 1.00\n .10  .20  .25 1.00\n",
    "bare, no diagonal": ".30\n-.40 .50\n.10 .20 .25\n",
}


@pytest.mark.parametrize("way", PRINTED)
def test_a_matrix_as_papers_print_it(saved, way):
    matrix = jaxfa.read(saved(PRINTED[way]), matrix="correlations", n=200)
    assert_close(matrix.matrix, MATRIX, 1e-12)
    assert matrix.variables == (("V1", "V2", "V3", "V4") if way.startswith("bare") else tuple("abcd"))


def test_raw_data_is_no_matrix(saved):
    with pytest.raises(jaxfa.InputError, match="no square or triangle"):
        jaxfa.read(saved(PLAIN), matrix="correlations", n=60)


LIKERT = pd.DataFrame(np.clip(np.rint(NINE - NINE.mean() + 3), 1, 5))
ROW = np.arange(301)


@pytest.mark.parametrize("code", [-99, -9, -1, 8, 9, 77, 99, 999])
def test_a_missing_code_draws_a_warning_until_it_is_declared_or_kept(code):
    data = LIKERT.assign(x3=LIKERT.x3.mask(ROW < 3, code))
    with pytest.warns(jaxfa.FitWarning, match=rf"{code} in 'x3'.*missing_codes=\[{code}\]"):
        jaxfa.correlate(data)
    assert jaxfa.correlate(data, as_is=True).n == 301
    for codes in (code, [code, 1000], {"x[1-3]": code}):
        assert_close(jaxfa.correlate(data, missing_codes=codes).matrix, LIKERT[3:].corr())


@pytest.mark.parametrize("column", [{"n": ROW + 1}, {"code": ROW * 37 % 1009}, {"subject_id": ROW // 2}])
def test_a_respondent_number_draws_a_warning(column):
    with pytest.warns(jaxfa.FitWarning, match=f"'{next(iter(column))}' looks like a respondent number"):
        jaxfa.correlate(LIKERT.assign(**column))


@pytest.mark.parametrize(
    "column",
    [ROW % 7 - 3, ROW % 9 + 1, 2 * (ROW % 2) - 1, 2 * (ROW % 4) - 3, ROW % 100, 18 + ROW % 60, np.minimum(ROW % 11, 9)],
)
def test_honest_scores_draw_none(column):
    assert jaxfa.correlate(LIKERT.assign(valid=column)).notes == ()


def test_the_command_stops_at_suspects_and_takes_a_whole_design(saved, capsys):
    data = LIKERT.assign(x3=LIKERT.x3.mask(ROW < 9, -99), id=ROW, w=1 + ROW % 3, school=ROW // 9)
    file = saved(data.to_csv(index=False, sep=";"))

    def run(line):
        code = main(["fit", str(file), *f"-k 3 --json --no-cache --weights w --clusters school {line}".split()])
        return code, *capsys.readouterr()

    for line, remedy in (("", "--exclude"), ("--exclude id", "--missing-codes -99, or keep")):
        code, out, err = run(line)
        assert (code, out) == (2, "")
        assert remedy in err
    assert json.loads(run("--exclude id --as-is")[1])["n"] == 301
    assert json.loads(run("--exclude id --missing-codes x3=-99")[1])["n"] == 292
    result = json.loads(
        run("--exclude id --missing-codes -99 --missing pairwise --correlation polychoric --jackknife")[1]
    )
    options = {"missing": "pairwise", "correlation": "polychoric", "weights": "w", "clusters": "school"}
    fit = jaxfa.efa(data, 3, exclude="id", missing_codes=-99, **options)
    assert_close(result["jackknife"]["se"]["loadings"], jaxfa.jackknife(fit).se.loadings)
