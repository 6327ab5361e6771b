"""Workbooks, and the formats of other programs."""

import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyreadstat
import pytest

import jaxfa
from tests.support import ITEMS, NINE, assert_close, holed, quietly

CLEAN = holed(NINE[:60]).round(4).rename(columns={"x1": "größe", "x2": "mood, today"})


def assert_is_clean(frame):
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), CLEAN, check_column_type=False)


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
