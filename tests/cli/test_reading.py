"""Files as people save them give the values of the clean file, or an error that names the fix."""

import gzip
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

from gputree.cli.files import table as table_module
from gputree.cli.files.format import FileFormat
from gputree.cli.files.source import HEAD_ROWS
from gputree.cli.files.table import Request, Table, open_source
from gputree.data.columns import Categories, Flags

CLEAN = """\
city,amount,day,active,churn
Zürich,1234.5,2024-01-15,true,yes
"New York, NY",-20.25,2024-02-03,false,no
,7,,,no
Paris,,2024-12-31,true,yes
"""
EXPECTED = {
    "city": ["Zürich", "New York, NY", None, "Paris"],
    "amount": [1234.5, -20.25, 7, None],
    "day": ["2024-01-15", "2024-02-03", None, "2024-12-31"],
    "active": [True, False, None, True],
    "churn": ["yes", "no", "no", "yes"],
}


def as_list(column):
    if isinstance(column, Categories):
        return [None if code < 0 else column.levels[code] for code in column.codes]
    if isinstance(column, Flags):
        return [None if np.isnan(value) else bool(value) for value in column.values]
    if column.dtype.kind == "M":
        return [time and str(time).removesuffix(" 00:00:00") for time in column.tolist()]
    return [None if np.isnan(value) else value for value in column.tolist()]


def read_path(path, merge=False, **form):
    with open_source(Path(path), FileFormat(**form)) as source:
        table = Table(source, [Request(i) for i, name in enumerate(source.names) if name], merge)
        return dict(zip(table.names, map(as_list, table.fetch()), strict=True))


def read(contents, **form):
    Path("data.csv").write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return read_path("data.csv", **form)


def read_cells(cells, separator="\t", **form):
    return read("".join(f"{cell}{separator}k\n" for cell in ["x", *cells]), **form)["x"]


def with_separator(separator):
    return re.sub(",(?! )", separator, CLEAN)


SAME = {
    "clean": CLEAN,
    "semicolons": with_separator(";"),
    "tabs": with_separator("\t"),
    "bars": with_separator("|"),
    "decimal commas": with_separator(";").replace("1234.5", "1.234,5").replace(".25", ",25"),
    "spaces around cells": with_separator("  ,  "),
    "spaces before quotes": CLEAN.replace(",no", ',  "no"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "empty lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "a line of spaces": CLEAN.replace("\n", "\n   \n", 1),
    "rows of separators": CLEAN + ",,,,\n , ,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "a trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separators in the rows": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "missing words": CLEAN.replace(",7,,,", "#N/A,7,n/a,?,").replace("s,,", "s,NA,"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "capital booleans": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "an index column": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_variant_reads_as_the_clean_file(variant):
    assert read(SAME[variant]) == EXPECTED


@pytest.mark.parametrize(
    ("contents", "message", "form"),
    [
        ("Report, May\n\n" + CLEAN, "--skip-rows 2", {"skip_rows": 2}),
        ("Report,,,,\n" + CLEAN, "--skip-rows 1", {"skip_rows": 1}),
        ("sep=;\n" + with_separator(";"), "--skip-rows 1", {"skip_rows": 1}),
        (CLEAN + "Total,1221.25,,,\n", "--skip-footer 1", {"skip_footer": 1}),
        (CLEAN + "(4 rows)\n", "line 6 .* --skip-footer", {"skip_footer": 1}),
        (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (
            CLEAN.replace("s,,", "s,tbd,"),
            "'amount' .* row 4 has 'tbd'.* --missing tbd",
            {"missing": ["tbd"]},
        ),
    ],
)
def test_the_flag_that_an_error_names_settles_it(contents, message, form):
    with pytest.raises(ValueError, match=message):
        read(contents)
    assert read(contents, **form) == EXPECTED


MANY_ROWS = "a,b\n" + "".join(f"{number},x\n" for number in range(30_000))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (MANY_ROWS + "1\n2,x\n", "line 30002 .* has 1 cells"),
        (MANY_ROWS + "1,x,y\n", "line 30002 .* has 3 cells"),
        (MANY_ROWS + "1,x,,y\n", "line 30002 .* has 4 cells"),
        (MANY_ROWS + '1,"x\n2,x\n', "line 30002 .* quote"),
        (MANY_ROWS + "many,x\n", "row 30,001 has 'many'"),
        (MANY_ROWS.encode() + b"1,\xe9\n", "--encoding"),
        (gzip.compress(MANY_ROWS.encode())[:-5000], "damaged gzip"),
        (gzip.compress(MANY_ROWS.encode())[:-8] + bytes(8), "damaged gzip"),
        (" \n", "is empty"),
        (b"PK\x03\x04", "workbook"),
        (b"PAR1 and no more", "as Parquet"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_no_row_of_a_broken_file_is_lost_in_silence(contents, message):
    with pytest.raises(ValueError, match=message):
        read(contents)


def test_quoted_line_breaks_and_comment_signs_are_data():
    text = 'a,b\n"one\ntwo ""2""",1\n# three,2\n'
    assert read(text) == {"a": ['one\ntwo "2"', "# three"], "b": [1, 2]}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1e3", "+.5", "inf", "-Infinity", "NaN"], [1000, 0.5, np.inf, -np.inf, None]),
        (["1,234.5", "12,000", "3"], [1234.5, 12000, 3]),
        (["1.234,5", "12.000", "3"], [1234.5, 12000, 3]),
        (["1\u00a0234,5", "0,125"], [1234.5, 0.125]),
        (["1'234.5", "\u22122"], [1234.5, -2]),
        (["(1,200.5)", "3.5-", "4"], [-1200.5, -3.5, 4]),
        (["(12)", "3-", "1 000"], [-12, -3, 1000]),
        (["0.1234567890123456789", "1e-320"], [0.1234567890123456789, 1e-320]),
    ],
)
def test_numbers_in_any_spelling(cells, values):
    assert read_cells(cells) == values


@pytest.mark.parametrize(
    ("cell", "separator", "thousands"), [("1,234", "\t", "."), ("1.234", ";", ",")]
)
def test_a_number_that_reads_two_ways_needs_its_decimal_mark(cell, separator, thousands):
    with pytest.raises(ValueError, match=f"'{cell}'.* --decimal"):
        read_cells([cell, "5"], separator)
    assert read_cells([cell, "5"], separator, decimal=thousands) == [1234, 5]
    assert read_cells([cell, "5"], separator, decimal=cell[1]) == [1.234, 5]


def test_both_decimal_marks_in_one_file_are_refused():
    with pytest.raises(ValueError, match=r"'2,5'.* --decimal"):
        read_cells(["1.5", "2,5"])


@pytest.mark.parametrize("spelling", ["${}", "{} kg", "{}%"])
def test_a_unit_is_dropped_only_on_request(spelling):
    cells = [spelling.format(number) for number in (1.5, 2, 3, 4, 50)]
    with pytest.raises(ValueError, match="--numeric x"):
        read_cells(cells)
    assert read_cells(cells, numeric=["x"]) == [1.5, 2, 3, 4, 50]


def test_a_second_unit_is_refused():
    with pytest.raises(ValueError, match="'300 g'"):
        read_cells(["1 kg", "2 kg", "300 g"], numeric=["x"])


def test_codes_with_leading_zeros_stay_text():
    with pytest.warns(UserWarning, match=r"'01'.* --numeric x"):
        assert read_cells(["01", "1", "10"]) == ["01", "1", "10"]
    assert read_cells(["01", "1", "10"], numeric=["x"]) == [1, 1, 10]


@pytest.mark.parametrize("cells", [["<=50K", ">50K"], ["36 months", "60 months"], ["A1", "2", "B"]])
def test_words_with_digits_are_categories(cells):
    assert read_cells(cells) == cells


def test_numbers_that_start_after_the_first_rows_are_numbers():
    late = ["1,5", "2", "3", "4"]
    assert read_cells(["NA"] * 2 * HEAD_ROWS + late)[-5:] == [None, 1.5, 2, 3, 4]
    with pytest.raises(ValueError, match="holds numbers, but row 1 has 'unknown'"):
        read_cells(["unknown"] * 2 * HEAD_ROWS + late)


def test_missing_words_can_be_added_and_taken_away():
    assert read_cells(["-999", "-999.0", "5"], missing=["-999"]) == [None, None, 5]
    assert read_cells(["NA", "EU", "?"], not_missing=["NA"]) == ["NA", "EU", None]
    assert read_cells(["9999-12-31", "2024-01-02"], missing=["9999-12-31"]) == [None, "2024-01-02"]


def test_integers_beyond_float64_get_a_warning():
    with pytest.warns(UserWarning, match="'x' has whole numbers too long"):
        read_cells([2**53 + 2, 2**53 + 3])


def test_spellings_of_a_category_merge_on_request():
    cells = ["Basic", "basic", "basic", "BASIC.", "pro"]
    with pytest.warns(UserWarning, match=r"'basic' and .* --merge-spellings"):
        assert read_cells(cells) == cells
    with warnings.catch_warnings(action="error"):
        assert read_cells(cells, merge=True) == ["basic"] * 4 + ["pro"]


@pytest.mark.parametrize(
    "cells",
    [
        ["31/01/2024", "03/02/2024"],
        ["1/31/2024", "2/3/2024"],
        ["31.01.24", "03.02.24"],
        ["2024/01/31", "2024/2/3"],
        ["31 Jan 2024", "3 FEB 2024"],
        ["January 31, 2024", "February 3, 2024"],
        ["1/31/2024 12:00 AM", "2/3/2024 0:00:00"],
        ["2024-01-31T00:00:00Z", "2024-02-02 19:00:00-05:00"],
    ],
)
def test_dates_in_any_spelling(cells):
    assert read_cells(cells) == ["2024-01-31", "2024-02-03"]


def test_the_order_of_day_and_month_is_never_guessed():
    early = ["01/02/2024"] * 2 * HEAD_ROWS
    with pytest.raises(ValueError, match=r"'01/02/2024'.* --date-format '%d/%m/%Y' or"):
        read_cells(early)
    assert read_cells(early, date_format="%m/%d/%Y")[0] == "2024-01-02"
    assert read_cells([*early, "13/02/2024"])[0] == "2024-02-01"
    with pytest.raises(ValueError, match="holds dates, but row 3 has '02/13/2024'"):
        read_cells(["13/02/2024", "14/02/2024", "02/13/2024"])


def test_a_date_format_can_turn_digits_into_dates():
    assert read_cells(["20240131"], date_format="%Y%m%d") == ["2024-01-31"]
    with pytest.raises(ValueError, match="--date-format"):
        read_cells(["20240131"], date_format="%Q")


def test_a_name_with_pattern_characters_is_one_file():
    for name, value in [("it's [1]*.csv", 1), ("it's 1.csv", 2)]:
        Path(name).write_text(f"a\n{value}\n")
    assert read_path("it's [1]*.csv") == {"a": [1]}


def test_parquet_keeps_its_types(sql):
    sql("""COPY (SELECT '7' AS code, 'NA' AS country, 1.5::FLOAT AS x, 2.25::DECIMAL(5, 2) AS price,
        NULL::BOOLEAN AS flag, TIMESTAMPTZ '2024-01-02 02:00:00+02' AS at) TO 'data.parquet'""")
    with pytest.warns(UserWarning, match="'code' is stored as text"):
        assert read_path("data.parquet") == {
            "code": [7],
            "country": ["NA"],
            "x": [1.5],
            "price": [2.25],
            "flag": [None],
            "at": ["2024-01-02"],
        }
    sql("COPY (SELECT [1, 2] AS tags) TO 'data.parquet'")
    with pytest.raises(ValueError, match=r"'tags' .* --ignore"):
        read_path("data.parquet")


def test_a_parquet_folder_reads_in_natural_order_with_its_partitions(sql):
    Path("parts/year=2024").mkdir(parents=True)
    Path("parts/_SUCCESS").touch()
    sql("COPY (SELECT 1 AS x, 'a' AS y) TO 'parts/year=2024/part-2.parquet'")
    sql("COPY (SELECT 'b' AS y, 2.5::DOUBLE AS x) TO 'parts/year=2024/part-10.parquet'")
    assert read_path("parts") == {"x": [1, 2.5], "y": ["a", "b"], "year": [2024, 2024]}
    sql("COPY (SELECT 3 AS x) TO 'parts/year=2024/part-11.parquet'")
    with pytest.raises(ValueError, match=r"part-11.parquet has a column 'y'"):
        read_path("parts")


def test_batches_from_disk_add_up_to_the_table(monkeypatch):
    monkeypatch.setattr(table_module, "_BATCH_CELLS", 15)
    Path("data.csv").write_bytes(CLEAN.encode())
    with open_source(Path("data.csv"), FileFormat(), memory_limit=10**9) as source:
        table = Table(source, list(map(Request, range(5))))
        first, second = table.batches()
        joined = [as_list(a) + as_list(b) for a, b in zip(first, second, strict=True)]
        assert joined == list(EXPECTED.values())
    assert not source.database.scratch.exists()
