import csv
import io
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerakit import read_csv

XY = {"x": [1.5, 2.5], "y": [3, 4]}
UNNAMED = {0: [1.5, 2.5], 1: [3, 4]}
LONG = 3000  # Rows: far more than the layout is guessed from.


def read(text, **arguments):
    """Returns each column as a list, with `None` for what is missing."""
    table = read_csv(io.StringIO(text, newline=""), None, **arguments)
    return table.astype(object).where(table.notna(), None).to_dict("list")


def long_file(late="", end=""):
    rows = "".join(f"Oslo,{10000 + i},{i}.5\n" for i in range(LONG // 2))
    return f"city,zip,y\n{rows}{late}{rows}{end}"


def test_the_target_and_the_features(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("a, Price ,c\n1,2,3\n4,5,6\n")
    x, y = read_csv(path)
    assert (list(x), y.name, y.tolist()) == (["a", "Price"], "c", [3, 6])
    x, y = read_csv(str(path), target=" PRICE", features=[2])
    assert (list(x), y.name, y.tolist()) == (["c"], "Price", [2, 5])
    x, y = read_csv(path, target=["c", 0])
    assert (list(x), y.to_numpy().tolist()) == (["Price"], [[3, 1], [6, 4]])


@pytest.mark.parametrize(
    "text",
    [
        "x;y\r\n1,5;3\r\n2,5;4",
        "x\ty\r1.5\t3\r2.5\t4\r",
        "  x   y\n 1.5\t3 \n 2.5   4\n",
        '"x", "y"\n"1,5", 3\n"2,5", 4\n',
        "sep=;\nx;y\n1.5;3\n2.5;4\n",
        "Results, final\n\nx,y\n\n1.5,3\n,\n2.5,4\n",
        "Results;;\nRows:;2;\n;;\nx;y;\n1,5;3;\n2,5;4;\n;;\n",
        '# "a remark\nx,y\n1.5,3\n#9.5,9\n# and, more\n2.5,4\n',
        "# made today\n# x y\n1.5 3\n2.5 4\n",
        "#x,y\n1.5,3\n2.5,4\n",
        "x,y\n(m),(s)\n1.5,3\n2.5,4\n",
        "Author:,Al\nx,y\n1.5,3\n2.5,4\n",
        "Size,\nx,y\n1.5,3\n2.5,4\n",
        "x,y\n-,-\n1.5,3\n2.5,4\n",
        "x,y,rownames\n1.5,3,1\n2.5,4,2\n",
        "x,y\n1.5,3\nx,y\n2.5,4\n",
        "x,y\n1.5,3\n2.5,4\nTotal,7\n\nSource: a survey, 2024\n",
        "x,y\n1.5,3,\n2.5,4,\n",
        ",x,y\n7,1.5,3\n2,2.5,4\n",
        ",Unnamed: 0,x,y\n0,0,1.5,3\n1,1,2.5,4\n",
        "rownames,x,y\n1,1.5,3\n2,2.5,4\n",
        "x y\n1 1.5 3\n2 2.5 4\n",
        '"x" "y"\n"Fiat 128" 1.5 3\n"Volvo" 2.5 4\n',
    ],
)
def test_layouts_with_a_header(text):
    assert read(text) == XY


@pytest.mark.parametrize(
    "text",
    ["1.5,3\n2.5,4", "1,5;3\n2,5;4", "1,5 3\n2,5 4", "My results\n1.5, 3\n2.5, 4"],
)
def test_layouts_without_a_header(text):
    assert read(text) == UNNAMED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,5 2,5", {0: [1.5], 1: [2.5]}),
        ("0,5;1,5", {0: [0.5], 1: [1.5]}),
        ("100,5 200,5", {0: [100.5], 1: [200.5]}),
        ("x,y\n1,5\n2,6", {"x": [1, 2], "y": [5, 6]}),
        ("Oslo,\nBern,2\nRome,3", {0: ["Oslo", "Bern", "Rome"], 1: [None, 2, 3]}),
        ("a,no\nb,no", {0: ["a", "b"], 1: ["no", "no"]}),
        ("city\nNew York\nOslo\nSan Jose", {"city": ["New York", "Oslo", "San Jose"]}),
        ("c,y\n#ff0000,1\n#1,2", {"c": ["#ff0000", "#1"], "y": [1, 2]}),
        ("#,y\n1,5\n2,6", {"#": [1, 2], "y": [5, 6]}),
        ("x,y\n#N/A,5\n2,", {"x": [None, 2], "y": [5, None]}),
        ("c,y\nNA,NA\nNone,1", {"c": ["NA", "None"], "y": [None, 1]}),
        ("zip,y\n08123,TRUE", {"zip": ["08123"], "y": [True]}),
        ('a,a\n"x, ""y""\r\nz",1', {"a": ['x, "y"\r\nz'], "a.1": [1]}),
        ("c,2023,2024\nDE,1,2", {"c": ["DE"], "2023": [1], "2024": [2]}),
        (",0,1\n0,5,6\n1,7,8", {"0": [5, 7], "1": [6, 8]}),
        ("x;y\n1.234;0,5", {"x": [1234], "y": [0.5]}),
        ("x;y\n1.234;0.5", {"x": [1.234], "y": [0.5]}),
        ('x,y\n"1,234",1', {"x": [1234], "y": [1]}),
        ("c,y\na,1\nb,2\nTotal,3", {"c": ["a", "b"], "y": [1, 2]}),
        ("c,y\ngood,1\naverage,2", {"c": ["good", "average"], "y": [1, 2]}),
        ("t,c\n00:05,on", {"t": [pd.Timedelta(minutes=5)], "c": ["on"]}),
        ("c,y\na,1\n\nb,", {"c": ["a", "b"], "y": [1, None]}),
    ],
)
def test_no_data_is_lost_or_misread(text, expected):
    assert read(text) == expected


def test_one_column_of_dates_settles_the_order_of_another():
    assert read("a,b\n01/02/2024,13/02/2024")["a"] == [pd.Timestamp("2024-02-01")]


@pytest.mark.parametrize(
    ("text", "message", "fix", "expected"),
    [
        (
            "a,b\n5,2,3\n9,5,6",
            "2 columns.*3 fields.*line 2",
            {"names": [*"cde"]},
            [5, 9],
        ),
        ("a,b\n5,2,3\n9,5,6", "2 columns.*3 fields", {"index": True}, [2, 5]),
        ("a,b\n1,2\n3,4\n5", "2 columns.*1 fields.*line 4", {"skipfooter": 1}, [1, 3]),
        ("a;b\n1;5\n1.234;6", "decimal=.*'1.234'.*line 3", {"decimal": ","}, [1, 1234]),
        ("a\tb\n1,234\t6", "decimal=.*'1,234'.*line 2", {"decimal": ","}, [1.234]),
        ("a,b\n1,1/2/24", "dayfirst=.*'1/2/24'.*line 2", {"dayfirst": True}, [1]),
        ("Oslo 1,5\nBern 2,5", "sep=.*line 1", {"sep": " "}, ["Oslo", "Bern"]),
        ("id,400\n1,2\n3,4", "header=.*line 1", {"header": True}, [1, 3]),
        ("my data\nx y\n1 2", "skiprows=.*line 2", {"skiprows": 1}, [1]),
        ("c,y\na,1\nTotal,9", "skipfooter=.*line 3", {"skipfooter": 0}, ["a", "Total"]),
        (
            "a,b\n1,1\n2,2\n\n3,x\n4,4",
            "'x'.*'b', on line 5",
            {"features": "a"},
            [1, 2, 3, 4],
        ),
        ("a,b\n1,1\n2,2\nX,3\n4,4", "categorical=", {"categorical": "a"}, [*"12X4"]),
    ],
)
def test_an_error_names_the_cause_and_an_argument_settles_it(
    text, message, fix, expected
):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert next(iter(read(text, **fix).values())) == expected


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("", {}, "at least one row"),
        ("a,b\n", {}, "at least one row"),
        ("x\n1,5\n2,5", {}, "1 columns.*2 fields"),
        ("a,b\n1,p\n2,q\n3,r\nA7,s", {}, "'A7'.*line 5"),
        ("a,b\n" + "2024-01-02,1\n" * 3 + "today,1", {}, "'today'.*line 5"),
        ('a,b\n1,"x\n2,y\n3,z', {}, "quote.*line 2"),
        ("a,b\n1,2", {"target": "c"}, r"\['a', 'b'\]. Received: 'c'"),
        ("a,b\n1,2", {"target": 2}, "Received: 2"),
        ("a,b\n1,2", {"features": ["a", "b"]}, "both a feature and the target"),
        ("a,b\n1,2", {"header": 0}, "header=0"),
        ("a,b\n1,2", {"names": ["a"]}, "1 names, but 2 fields"),
        ("a,b\n1,2\0", {}, "NUL.*line 2"),
        ("a,b\n1,2", {"sep": "::"}, "sep='::'"),
    ],
)
def test_bad_input(text, arguments, message):
    with pytest.raises(ValueError, match=message):
        read_csv(io.StringIO(text), **arguments)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_encodings_of_excel(encoding):
    x, y = read_csv(io.BytesIO("é;€\nKöln;2".encode(encoding)))
    assert (x.to_dict("list"), y.name) == ({"é": ["Köln"]}, "€")


def test_a_given_encoding_is_used_or_refused():
    data = "город,y\na,1".encode("cp1251")
    assert list(read_csv(io.BytesIO(data), encoding="cp1251")[0]) == ["город"]
    for encoding in ["nope", "utf-8"]:
        with pytest.raises(ValueError, match=f"Received: encoding='{encoding}'"):
            read_csv(io.BytesIO(data), encoding=encoding)


def test_workbooks_and_urls_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as workbook:
        workbook.writestr("sheet.xml", "1,2")
    with pytest.raises(ValueError, match="Save it as CSV"):
        read_csv(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="local file"):
        read_csv((tmp_path / "a.xlsx").as_uri())


@pytest.mark.parametrize(
    "extra",
    [
        {"late": ",,\n"},
        {"late": "# a,b,c\n"},
        {"late": "city,zip,y\n"},
        {"late": "\ufeffcity,zip,y\n"},
        {"end": "Total,,2250000\n"},
        {"end": "\nFigures are provisional,,\n"},
    ],
)
def test_lines_that_are_not_data_far_down_a_file(extra):
    assert read(long_file(**extra)) == read(long_file())


@pytest.mark.parametrize(
    ("late", "expected"),
    [
        ("NA,08123,NA\n", ["NA", "08123", None]),
        ('"a,b",10000,\n', ["a,b", 10000, None]),
        ('#1,10000,"1,200.5"\n', ["#1", 10000, 1200.5]),
    ],
)
def test_cells_of_a_new_kind_far_down_a_file(late, expected):
    assert [cells[LONG // 2] for cells in read(long_file(late)).values()] == expected


@pytest.mark.parametrize("late", ["a,1\n", "a,1,2,3\n", "a;1;2\n", "a,10000,x\n"])
def test_a_fault_far_down_a_file(late):
    with pytest.raises(ValueError, match=f"on line {LONG // 2 + 2}"):
        read(long_file(late))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("sep", "; ")
def test_a_file_long_enough_for_pandas_to_open_by_itself(tmp_path, sep, encoding):
    rows = ['2024-01-02;0,1234567890123456;"Oslo; a city in the south";7'] * 40_000
    lines = ["Flats", "", "when;x;city;y", *rows, "2024-03-04;-1,5;Köln;NA"]
    path = tmp_path / "a.csv"
    path.write_text("\n".join(lines).replace(";", sep), encoding)
    x, y = read_csv(path)
    assert (len(x), y.sum(), x["x"][0]) == (40_001, 280_000, 0.1234567890123456)
    assert x.iloc[-1].tolist() == [pd.Timestamp("2024-03-04"), -1.5, "Köln"]


@pytest.mark.parametrize("repeats", [5, LONG])
def test_codes_that_repeat_stay_as_written(repeats):
    assert read("zip,y\n" + "08123,1\n10115,2\n" * repeats)["zip"][0] == "08123"
    for codes in [["3.1", "3.10"], ["007", "7"], ["TRUE", "true"]]:
        text = "v,y\n" + "".join(f"{code},1\n" for code in codes) * repeats
        assert read(text, categorical="v")["v"] == codes * repeats


@pytest.mark.parametrize("header", [None, True])
def test_the_header_is_not_taken_for_a_title(header):
    for missing in ["NA", "NaN", ""]:
        text = f'"","city","n"\n"al","Oslo",{missing}\n"bo","Bern",1\n"cy","Rome",2'
        expected = {"city": ["Oslo", "Bern", "Rome"], "n": [None, 1, 2]}
        assert read(text, header=header) == expected
    expected = {"Name:": ["Al", "Bo"], "Age": [3, 5], "n": [4, 6]}
    assert read("Name:,Age,n\nAl,3,4\nBo,5,6", header=header) == expected


@pytest.mark.parametrize("above", [0, 1, LONG])
@pytest.mark.parametrize(
    ("row", "odd"),
    [
        ("hello there,pos", "# of days left,neg"),
        ("hello there,pos", '## wow,"so, so"'),
        ("9 Oak St,1", "# 4 Elm St,2"),
    ],
)
def test_a_line_that_may_be_a_comment_or_a_row(row, odd, above):
    text = "\n".join(["a,b", *[row] * above, odd, row])
    with pytest.raises(ValueError, match=f"comment=.*line {above + 2}"):
        read(text)
    assert len(read(text, comment="")["a"]) == above + 2
    assert len(read(text, comment="#")["a"]) == above + 1


@pytest.mark.parametrize("odd", ["########,4,5", "A104,,"])
def test_an_odd_last_row_is_not_dropped(odd):
    text = f"id,a,b\n101,1,2\n102,3,4\n103,5,6\n{odd}"
    with pytest.raises(ValueError, match=r"categorical=.*skipfooter=.*line 5"):
        read(text)
    assert len(read(text, categorical="id")["id"]) == 4


@pytest.mark.parametrize(
    "names",
    [
        "sample,400,410,420",
        "student,1,2,3",
        "c,2000,2010,2015",
        "c,2024-01,2024-02,2024-03",
    ],
)
def test_numbers_as_names(names):
    rows = "".join(f"\ns{i},0.5,7,8" for i in range(30))
    assert list(read(names + rows)) == names.split(",")


def test_numbers_that_may_be_names():
    rows = "".join(f"\ns{i},{i % 5},{i % 7},{i % 4}" for i in range(30))
    for first in ["student,1,2,3", "gene,7157,672,1956"]:
        with pytest.raises(ValueError, match=r"header=.*line 1"):
            read(first + rows)
        assert list(read(first + rows, header=True)) == first.split(",")
    for first in ["Al,3,1,2", "s30,2,3,4", "Al,90,1,2"]:
        assert len(read(first + rows)[0]) == 31
    assert len(read("400,410,420" + "\n0.5,7,8" * 30)[0]) == 31
    assert len(read("a,1,2,3\nb,4,5,6")[0]) == 2


def test_a_saved_index_is_not_lost():
    for labels in [[0.1, 0.2], [2019, 2020]]:
        table = pd.DataFrame({"a": [5, 6], "y": [2, 4]}, labels)
        x, y = read_csv(io.StringIO(table.to_csv()))
        assert (list(x), list(x.index), list(y.index)) == (["a"], labels, labels)
        x, y = read_csv(io.StringIO(table["y"].to_csv()))
        assert (x.to_dict("list"), y.tolist()) == ({"Unnamed: 0": labels}, [2, 4])
    with pytest.raises(ValueError, match=r"index=False.*line 1"):
        read_csv(io.StringIO(",y\n0,2\n1,4"))
    assert list(read_csv(io.StringIO(",a,y\n1.0,5,2\n2.0,6,4"))[0].index) == [0, 1]
    assert read_csv(io.StringIO(",y\n0,2\n1,4"), index=False)[0].shape == (2, 1)


def test_codes_that_follow_words_stay_as_written():
    text = "v,y\n" + "Oslo,1\n" * 100 + "007,1\n7,1\n" * 300_000
    x, _ = read_csv(io.StringIO(text), categorical="v")
    assert x["v"].value_counts().to_dict() == {
        "007": 300_000,
        "7": 300_000,
        "Oslo": 100,
    }


CELLS = [
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-(10**9), 10**9),
    st.booleans(),
    st.dates(pd.Timestamp("1900").date(), pd.Timestamp("2100").date()).map(
        pd.Timestamp
    ),
    st.sampled_from(
        ["Köln", "New York", "a, b", "c;d", 'say "hi"', "NA", "two\nlines"]
    ),
]


@given(
    rows=st.lists(st.tuples(*CELLS), min_size=1, max_size=5),
    order=st.permutations(range(len(CELLS))),
    repeats=st.sampled_from([1, 1, 1, 600]),
    sep=st.sampled_from(",;\t |"),
    decimal=st.sampled_from(".,"),
    date_format=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y"]),
    above=st.sampled_from(["", "\n", "# a remark\n", "Survey results\n\n"]),
    header=st.booleans(),
    line_end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_a_table_reads_back_from_any_layout(
    rows, order, repeats, sep, decimal, date_format, above, header, line_end, encoding
):
    def spell(cell):
        if isinstance(cell, pd.Timestamp):
            return cell.strftime(date_format)
        return repr(cell).replace(".", decimal) if isinstance(cell, float) else cell

    # The first row's 0.5 settles the decimal mark, which 1,234 alone would not.
    rows = [(0.5, *rows[0][1:]), *rows] * repeats
    rows = [[row[i] for i in order] for row in rows]
    names = [*"abcde"] if header else range(len(CELLS))
    file = io.StringIO()
    file.write(above)
    writer = csv.writer(file, delimiter=sep, lineterminator=line_end)
    writer.writerows([names] * header + [map(spell, row) for row in rows])
    saved = file.getvalue().encode(encoding)
    try:
        table = read_csv(io.BytesIO(saved), target=None)
    except ValueError as error:
        # Commas among these may split the rows just as well, and it must then ask.
        if sep not in " |" or "`sep=`" not in str(error):
            raise
        table = read_csv(io.BytesIO(saved), target=None, sep=sep)
    assert list(table) == list(names)
    assert table.astype(object).to_numpy().tolist() == rows
