"""Rows that may or may not be data: first rows, comments, totals and notes."""

import io

import pytest

from kerakit import read_csv

TABLE = "c,a,y\nu,1,3\nv,2,4\nw,4,5\n"  # The sums are 7 and 12.
LONG = "c,a,y\n" + "u,1,3\nv,2,4\n" * 2000  # Left to pandas. They are 6000 and 14000.


def read(text, **arguments):
    return read_csv(io.StringIO(text), None, **arguments)


@pytest.mark.parametrize(
    "text",
    [
        "id,3,7\na,1,2",
        "7,3,Sample_ID\n1,2,a\n4,5,b",
        "foo,3,7\na,x,y\nb,z,w",
        "city,3,7\nOslo,1,2\nBern,4,5\nRome,6,9",
        "Gene,3,7\nA1,1,2\nA2,4,5\nB1,6,9",
        "foo,3,7\na,0.5,2.5\nb,4.1,5.2\nc,6.3,9.9",
        "foo,3,7" + "\na,1,2\nb,4,5" * 10,
    ],
)
def test_a_first_row_that_may_be_a_header(text):
    with pytest.raises(ValueError, match=r"header=.*line 1"):
        read(text)
    assert list(read(text, header=True)) == text.split()[0].split(",")
    assert len(read(text, header=False)) == len(text.split())


@pytest.mark.parametrize(
    "text",
    [
        "Al,3,7\nBo,1,2\nCy,4,5\nDi,6,9",
        "A0,3,7\nA1,1,2\nA2,4,5\nB1,6,9",
        "class,3,7\ntype,1,2\nword,4,5",
        "a,3,7\nb,0.5,2\nc,4.1,5.2\nd,6.3,9.9",
        "a,3,7" + "\na,1,2\nb,4,5" * 10,
        '"a","3","7"\n"b","1","2"',
    ],
)
def test_a_first_row_like_the_others_is_data(text):
    assert read(text)[1].tolist()[0] == 3


def test_quotes_mark_numbers_as_names():
    assert list(read('"foo","3","7"\n"a",1,2\n"b",4,5')) == ["foo", "3", "7"]


@pytest.mark.parametrize("odd", ["#2,b,4", "#TBD,b,4"])
@pytest.mark.parametrize(
    ("header", "above"), [("", 0), ("id,c,y\n", 0), ("id,c,y\n", 4000)]
)
def test_a_row_whose_id_starts_as_a_comment_does(odd, header, above):
    text = header + "1,a,3\n" * above + f"{odd}\n3,c,5\n4,d,6\n"
    line = bool(header) + above + 1
    with pytest.raises(ValueError, match=f"comment=.*'{odd}' on line {line}"):
        read(text)
    assert len(read(text, comment="#")) == above + 2
    kept = read(text, comment="", categorical=0, header=bool(header))
    assert kept.iloc[above].tolist() == [odd[:-4], "b", 4]


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,3\n#2,5\n3,5",
        "x,c\n1,a\n#2.5,b\n3,c",
        "x,c\n1,a\n# 2,b\n3,c",
        "x,c\n1,a\n#checked, twice\n3,c",
        "#2,b\nx,c\n1,a\n3,c",
    ],
)
def test_a_row_that_is_commented_out(text):
    assert read(text)["x"].tolist() == [1, 3]


@pytest.mark.parametrize(
    "footer",
    ["All,7,12", "TOTAL SALES,7,12", "Subtotal,,12", "Avg,2.33,", "Source: Al,Bo,"],
)
def test_a_footer_is_skipped(footer):
    assert read(TABLE + footer).equals(read(TABLE))


@pytest.mark.parametrize(
    ("table", "footer"),
    [
        (TABLE, ",7,12"),
        (TABLE, "World,7,12"),
        (TABLE, "Median,2,4"),
        (TABLE, "Total,7,12\nMin,1,3\nMax,4,5"),
        (TABLE, "End of report,,"),
        (TABLE, "Source: a survey,2024,"),
        ("c,d\nu,a\nv,b\n", "Note: call back,a"),
        (LONG, ",6000,14000"),
        (LONG, "Count,4000,4000"),
        (LONG, "4000 rows,,"),
    ],
    ids=lambda text: text[:20],
)
def test_a_last_row_that_may_be_a_footer(table, footer):
    text, lines = table + footer, len(footer.splitlines())
    with pytest.raises(
        ValueError, match=f"skipfooter=.*line {text.count(chr(10)) + 1}"
    ):
        read(text)
    assert read(text, skipfooter=lines).equals(read(table))
    assert len(read(text, skipfooter=0)) == len(read(table)) + lines


@pytest.mark.parametrize(
    "text",
    [
        TABLE + "Total Recall,8,9",
        TABLE + "Max,3,3",
        TABLE + "x,,",
        "c,y\na,1\nb,2\nc,3\nd,6",
        "a,b,c\n0,0,0\n1,1,1\n2,2,2\n3,3,3",
        "c,a,y\ngood,1,5\npoor,2,5\naverage,9,5",
        "c,y\nNew York,1\nOslo,2\nSan Jose,",
        "c,y\nOslo,\nBern,2\nSan Jose,",
        "c,y\nNote: a,1\nb,2\nNote: c,4",
        "y\n1\n-1\n1\n1\n-1\n1",
        "n\n" + "\n".join(str(2**i) for i in range(20)),
    ],
)
def test_a_last_row_of_data_is_kept(text):
    assert len(read(text)) == text.count("\n")


def test_any_one_letter_of_windows_1252():
    letters = bytes(range(0x80, 0x100)).decode("cp1252", "ignore").replace("\xa0", "")
    for letter in letters:
        file = io.BytesIO(f"y,c\n1,x{letter}".encode("cp1252"))
        assert read_csv(file)[1].tolist() == [f"x{letter}"]
