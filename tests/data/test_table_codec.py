import datetime
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerakit.data.table_codec import ClassificationCodec, RegressionCodec


def learn(x, y=None, kind=RegressionCodec):
    """Returns a codec as it would be after saving and loading."""
    codec = kind.learn(kind.read(x, np.zeros(len(x)) if y is None else y))
    return kind(**json.loads(json.dumps(codec.get_config(), allow_nan=False)))


def encode(codec, x):
    return codec.encode(codec.read(codec.select(x)), ())[0]["features"]


def labels(y):
    codec = learn(np.zeros(len(y)), y, ClassificationCodec)
    return codec.targets, codec.targets.encode(codec.targets.read(y))


@given(
    st.lists(st.integers(-1000, 1000), min_size=2, unique=True),
    st.sampled_from([0, 1.7e9, -1e15]),
)
def test_an_offset_loses_no_digits(numbers, offset):
    x = np.array(numbers, float)
    codec = learn(x + offset, x + offset)
    scaled = encode(codec, x + offset)[:, 0]
    # The mean itself is rounded, which shifts all rows alike.
    np.testing.assert_allclose(scaled - scaled[0], (x - x[0]) / x.std(), atol=1e-5)
    np.testing.assert_allclose(codec.targets.restore(scaled) - offset, x, atol=1e-3)


def test_a_missing_number_is_the_mean_and_is_marked():
    x = pd.DataFrame({"gappy": [1, None, 3], "full": [1.0, 2.0, 3.0]})
    assert encode(learn(x), x)[:, :2].tolist() == [[-1, 0], [0, 1], [1, 0]]
    assert encode(learn(x), {"gappy": [2], "full": [None]}).tolist() == [[0, 0, 0]]


@pytest.mark.parametrize(
    "column",
    [
        [0, 1, None, 1],
        [False, True, None, True],
        ["FALSE", " true", "", "True"],
        ["0", "1.0", "n/a", "1"],
        pd.array([0, 1, None, 1], "Int8"),
        pd.array([False, True, None, True], "boolean"),
        np.ma.array([0, 1, 99, 1], mask=[0, 0, 1, 0]),
        pd.Series(pd.to_timedelta([0, 1, None, 1], "s")),
    ],
)
def test_every_spelling_of_a_number_is_the_same(column):
    clean = np.array([0, 1, np.nan, 1])
    expected = encode(learn(clean), clean)
    for codec in (learn(column), learn(clean)):
        np.testing.assert_array_equal(encode(codec, column), expected)


def test_a_long_tail_also_gets_its_logarithm():
    x = np.logspace(0, 6, 200)
    slots = encode(learn(x), x)
    assert np.corrcoef(slots[:, 1], np.log(x))[0, 1] > 0.999
    assert np.isfinite(encode(learn(x), [0, -5])).all()
    assert learn(np.linspace(0, 1e6, 200)).slots == [None]


def test_a_stray_value_leaves_the_other_rows_apart():
    years = np.append(np.arange(1990, 2020), 20190101)
    assert encode(learn(years), years)[:-1, 1].std() > 0.1
    assert np.isfinite(encode(learn(years), [1e300])).all()


def test_categories_are_numbered_and_an_unseen_one_is_0():
    codec = learn(["b", "a", "b", None, "A", "b"])
    assert codec.slots == [pytest.approx([3 / 6, 1 / 6, 1 / 6, 1 / 6])]
    new = ["a", "A", " B ", "", np.nan, "z"]
    assert encode(codec, new)[:, 0].tolist() == [2, 4, 1, 3, 3, 0]


def test_a_category_of_digits_is_found_as_a_number():
    for known in (pd.Categorical([7, 7, 12]), ["007", "007", "012"]):
        assert encode(learn(known), [12.0, 7, 8])[:, 0].tolist() == [2, 1, 0]


def test_names_that_occur_once_are_not_learned():
    names = [f"row {number}" for number in range(30)] + ["twice"] * 2
    assert learn(pd.DataFrame({"name": names, "x": 0})).columns[0].categories == [
        "twice"
    ]
    assert len(learn([f"c{i}" for i in range(1500)] * 2).slots[0]) == 1000


def test_dates_give_their_time_and_the_cycles_that_they_cover():
    days = pd.date_range("2024-01-01", periods=28)
    slots = encode(learn(days), days)
    assert slots.shape == (28, 3)
    np.testing.assert_allclose(np.diff(slots[:, 0]), 1 / np.arange(28).std(), atol=1e-6)
    np.testing.assert_allclose(slots[:21, 1:], slots[7:, 1:], atol=1e-6)
    assert len(np.unique(slots[:7, 1:].round(3), axis=0)) == 7
    for same in (
        days.strftime("%d/%m/%Y"),
        days.to_numpy("datetime64[D]"),
        days.to_period(),
        days.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        [datetime.date(2024, 1, day) for day in range(1, 29)],
    ):
        np.testing.assert_array_equal(encode(learn(same), same), slots)
        np.testing.assert_array_equal(encode(learn(days), same), slots)


def test_an_empty_column_is_ignored_whatever_it_holds_later():
    rows = RegressionCodec.read({"x": [1, 3, 2], "notes": [None, None, 7.0]}, range(3))
    codec = RegressionCodec.learn(rows.take(np.arange(2)))
    assert codec.encode(rows, ())[0]["features"].tolist() == [[-1, 0], [1, 0], [0, 0]]
    assert encode(codec, {"x": 2, "notes": "text"}).tolist() == [[0, 0]]


def test_rows_with_no_weight_do_not_set_the_scale():
    rows = RegressionCodec.read([1, 3, 9999], [2, 4, -9999]).weighted([1, 1, 0])
    codec = RegressionCodec.learn(rows)
    assert (codec.columns[0].mean, codec.targets.mean) == (2, 3)


def test_rows_may_be_dicts():
    rows = [{"a": 1, "b": "x"}, {"b": "y", "a": 3}]
    assert encode(learn(rows), rows).tolist() == [[-1, 1], [1, 2]]


def test_rows_of_mixed_cells_keep_their_kinds():
    rows = [[1.5, "a", True], [2.5, "b", False]]
    assert encode(learn(rows), rows).tolist() == [[-1, 1, 1], [1, 2, -1]]


@given(st.permutations(["a", "A", "b c", "unused"]))
def test_columns_are_matched_by_name(order):
    x = pd.DataFrame({"a": [1, 2], "A": [5, 3], "b c": ["x", "y"]})
    given = x.assign(unused=np.inf)[list(order)].rename(columns={"b c": " B C"})
    np.testing.assert_array_equal(encode(learn(x), given), encode(learn(x), x))
    with pytest.raises(ValueError, match="no column 'a'"):
        encode(learn(x), given.drop(columns="a"))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2, 3], [1, np.nan, 3], "`y`: .* nan in row 1 of column 0"),
        ([1, 2], [1, None], "None in row 1"),
        ([1, 2], pd.Series(["1", " "], name="cost"), "' ' in row 1 of column 'cost'"),
        ([1, 2], pd.DataFrame({"cost": [1, "high"]}), "'high' in row 1 .* 'cost'"),
        ([1, 2], [[1, 2], [3, -np.inf]], "`y`: .* -inf in row 1 of column 1"),
        ([[1, 2], [3, np.inf]], [1, 2], "`x`: .* inf in row 1 of column 1"),
        ({"size": [*range(9), "1O"]}, range(10), "'1O' in row 9 of column 'size'"),
        ([f"id{i}" for i in range(20)], range(20), "text that repeats.*'id0'"),
        ([1j, 2], [1, 2], "must be real"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [1], "different names"),
        ([[1, 2], [3]], [1, 2], "same number of columns"),
        (np.ones((2, 2, 2)), [1, 2], r"shape \(2, 2, 2\)"),
        (np.ones((1, 30_000)), [1], "at most 20,000 columns"),
        ("input.csv", [1], "must be a list, array or DataFrame"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_place(x, y, message):
    with pytest.raises(ValueError, match=message):
        learn(x, y)


def test_a_column_keeps_the_kind_that_it_was_learned_as():
    with pytest.raises(ValueError, match="'big' in row 0"):
        encode(learn([1, 2]), ["big"])
    with pytest.raises(ValueError, match="only dates"):
        encode(learn(["2024-01-01", "2024-01-09"]), [5])


@pytest.mark.parametrize(
    "y",
    [
        ["b", "a", "B"],
        [10, -1, 10],
        [True, False, True],
        [0.5, 1.5, 0.5],
        [["b"], ["a"], ["b"]],
        [[0, 0, 1], [1, 0, 0]],
        ["none", 1, "NA"],
    ],
)
def test_labels_come_back_as_they_were_given(y):
    targets, numbers = labels(y)
    assert repr(targets.restore(numbers).tolist()) == repr(y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None], "must have a target.* row 1"),
        (pd.Series([1, 2, np.nan], name="kind"), "nan in row 2 of column 'kind'"),
        (["a", " "], "must have a target.* row 1"),
        (["yes", "no", "Yes "], "'yes' must be spelled in one way.*'Yes ' in row 2"),
        (pd.date_range("2024-01-01", periods=2), "text, finite numbers or booleans"),
        (np.linspace(0, 1, 50), "use a regressor"),
        ([[1, 0], [1, 1]], "single 1 .* row 1"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        labels(y)


def test_a_new_label_is_refused_but_one_that_was_held_out_is_known():
    rows = ClassificationCodec.read([1, 2, 3], ["a", "b", "rare"])
    codec = ClassificationCodec.learn(rows.take(np.arange(2)))
    codec.check(rows)
    with pytest.raises(ValueError, match="'new' in row 1"):
        codec.check(codec.read([1, 2], ["a", "new"]))


def test_class_weights_go_by_label_and_multiply_the_rows_own():
    rows = ClassificationCodec.read(range(4), list("baaa")).weighted([1, 1, 2, 0])
    weigh = ClassificationCodec.learn(rows).weigh_classes
    assert weigh(rows, {"b": 5}).weights.tolist() == [5, 1, 2, 0]
    assert weigh(rows, "balanced").weights == pytest.approx([2, 2 / 3, 4 / 3, 0])
    with pytest.raises(ValueError, match=r"class_weight\['a'\]=-1"):
        weigh(rows, {"a": -1})
