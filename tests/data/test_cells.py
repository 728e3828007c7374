import datetime

import numpy as np
import pandas as pd
import pytest

from kerakit.data.cells import parse_column, parse_dates, parse_numbers

NAN = float("nan")


def column(cells):
    return pd.Series(cells, index=range(7, 7 + len(cells)), dtype=object, name="a")


def dates(*texts):
    return [pd.Timestamp(text) for text in texts]


@pytest.mark.parametrize(
    ("cells", "expected", "dtype"),
    [
        ([" 1", 2, "+3"], [1, 2, 3], "int64"),
        (["1.5", None, "N/A", "-1e3", "inf"], [1.5, NAN, NAN, -1e3, np.inf], "float64"),
        (["1,5", "1.200,25", "1\xa0300"], [1.5, 1200.25, 1300], "float64"),
        (["1,234", "1,234,567"], [1234, 1234567], "int64"),
        (["1.234"], [1.234], "float64"),
        (["\N{MINUS SIGN}1", "(2)", "3-"], [-1, -2, -3], "int64"),
        (["12%", "1.1 %"], [0.12, 0.011], "float64"),
        (["$1,200.50", "-$4", "5"], [1200.5, -4, 5], "float64"),
        (["5 kg", "6 kg"], [5, 6], "int64"),
        (["-01", "09"], [-1, 9], "int64"),
        ([None, " "], [NAN, NAN], "float64"),
        (["TRUE", "false", True], [True, False, True], "bool"),
        (["True", "NA"], [True, None], "boolean"),
        ([" NA", "DE ", "", "None"], ["NA", "DE", None, "None"], "str"),
        (["08123", "10115"], ["08123", "10115"], "str"),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"], "str"),
        (["2", "3", "4", "5more"] * 2, ["2", "3", "4", "5more"] * 2, "str"),
        (["e\u0301", "é"], ["é", "é"], "str"),
    ],
)
def test_a_column_gets_its_kind_and_keeps_its_name_and_index(cells, expected, dtype):
    expected = pd.Series(expected, column(cells).index, dtype, name="a")
    pd.testing.assert_series_equal(
        parse_column(column(cells)), expected, check_exact=True
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01/02/2024", "13/2/24 1:05 PM"], dates("2024-02-01", "2024-02-13 13:05")),
        (["1/2/2024", "1/31/2024"], dates("2024-01-02", "2024-01-31")),
        (["01.02.2024", "2024/02/03"], dates("2024-02-01", "2024-02-03")),
        (["31-JAN-24", "Sunday, March 3rd, 2024"], dates("2024-01-31", "2024-03-03")),
        (["2024-01-02T10:00:00.5+01:00"], dates("2024-01-02 09:00:00.5")),
        (["1958-03", datetime.date(2024, 1, 2)], dates("1958-03-01", "2024-01-02")),
    ],
)
def test_dates(cells, expected):
    assert parse_column(column(cells)).tolist() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "about 3", "4"], "'about 3' in row 2 of column 'a'"),
        (["1,5", "2,5", "3,5", "#DIV/0!"], "'#DIV/0!' in row 3"),
        (["1,5", "2,5", "3.5"], "'3.5' in row 2"),
        (["4%", "5%", "6"], "'6' in row 2"),
        (["2024-01-01", "2024-02-30"], "'2024-02-30' in row 1"),
        (["13/01/2024", "01/13/2024"], "'01/13/2024' in row 1"),
        (["2024-01-01"] * 3 + ["today"], "'today' in row 3"),
        (["01/01/2024", "01/02/2024"], "dayfirst=.*'01/02/2024' in row 1"),
        (["5", "1,234"], "decimal=.*'1,234' in row 1"),
    ],
)
def test_an_odd_or_ambiguous_cell_is_shown(cells, message):
    with pytest.raises(ValueError, match=message):
        parse_column(column(cells))


def test_arguments_settle_ambiguity():
    assert parse_column(column(["1,234"]), decimal=",").tolist() == [1.234]
    assert parse_column(column(["1,234"]), decimal=".").tolist() == [1234]
    assert parse_dates(column(["1/2/24"]), dayfirst=True).tolist() == dates(
        "2024-02-01"
    )


def test_a_known_kind_is_insisted_on():
    assert parse_numbers(column(["007"])).tolist() == [7]
    assert parse_dates(column(["NA", None])).isna().all()
    with pytest.raises(ValueError, match=r"only numbers.*'x' in row 1"):
        parse_numbers(column(["1", "x", "y"]))
    with pytest.raises(ValueError, match=r"only dates.*'2024' in row 0"):
        parse_dates(column(["2024"]))


def test_a_long_column_of_distinct_cells():
    cells = [f"{i},5" for i in range(20_000)]
    assert parse_column(column([*cells, None])).sum() == 200_000_000
    with pytest.raises(ValueError, match="'x' in row 20000"):
        parse_column(column([*cells, "x"]))


@pytest.mark.parametrize(
    ("start", "spelling"),
    [
        ("2024", "%y-%m-%d"),
        ("1999-12", "%y/%m/%d"),
        ("2024", "%d-%m-%y"),
        ("2024", "%d/%m/%y"),
    ],
)
def test_a_short_year_is_placed_by_evidence(start, spelling):
    days = pd.date_range(start, periods=300)
    assert parse_column(column(days.strftime(spelling))).tolist() == days.tolist()


@pytest.mark.parametrize("mark", "-/.")
def test_a_short_year_that_may_be_first_or_last(mark):
    cells = column([f"24{mark}01{mark}{day}" for day in (15, 16, 17)])
    with pytest.raises(ValueError, match=r"year first or last.*dayfirst="):
        parse_column(cells)
    assert parse_column(cells, dayfirst=False)[7] == pd.Timestamp("2024-01-15")
    assert parse_column(cells, dayfirst=True)[7] == pd.Timestamp("2015-01-24")


def test_quarters():
    assert parse_column(column(["2020 Q2"])).tolist() == dates("2020-04")
    assert parse_dates(column(["2020Q1", "Q4 2021"])).tolist() == dates(
        "2020-01", "2021-10"
    )


def test_clock_times():
    cells = column(["NA", "00:05", "13:45:10.5", "12:30 am", "1:00 PM"])
    times = parse_column(cells)
    assert times.dtype.kind == "m"
    for given in [cells, times]:
        np.testing.assert_equal(
            parse_numbers(given).tolist(), [NAN, 300, 49510.5, 1800, 46800]
        )
    with pytest.raises(ValueError, match=r"only times.*'noon' in row 3"):
        parse_column(column(["9:00", "10:00", "11:00", "noon"]))
