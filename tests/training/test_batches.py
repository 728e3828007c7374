import itertools
import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kerakit.data.codec import Codec
from kerakit.data.rows import Rows
from kerakit.training.batches import Batches
from kerakit.training.budget import Budget
from kerakit.training.chunks import chunks_by_shape
from kerakit.training.grouping import Grouping

lengths = st.lists(st.sampled_from([1, 2, 3, 40, 500]), min_size=1, max_size=60)


class Numbering(Codec):
    """A codec whose rows are (number, length), and that repeats the number."""

    pads = True
    read = learn = check = get_config = None

    def encode(self, rows, shape):
        assert rows.x[:, 1].max() <= shape[0]
        return ({"number": np.repeat(rows.x[:, :1], shape[0], axis=1)},)

    def sizes(self, rows):
        return rows.x[:, 1:]


def numbered(lengths):
    return Rows(np.column_stack([np.arange(len(lengths)), lengths]))


def make(lengths, batch_size, **arguments):
    rows = numbered(lengths)
    return Batches(Numbering(), rows, batch_size, rows.x[:, 1:], **arguments)


def read(batches, count, position=0):
    cursor, numbers = batches.cursor(position), []
    for _ in range(count):
        bucket, (indices,) = cursor.peek(1)
        numbers.append(bucket.take(indices)[0]["number"][:, 0].tolist())
        cursor.skip(1)
    return numbers


@given(lengths, st.integers(1, 9))
def test_each_pass_has_every_row_once_in_the_fewest_batches(lengths, batch_size):
    batches = make(lengths, batch_size, seed=0)
    count = len(batches)
    if max(lengths) < 500:
        assert count == math.ceil(len(lengths) / batch_size)
        assert len(batches.buckets) <= 4
    indexed = [batches[i][0]["number"][:, 0].tolist() for i in range(count)]
    for one_pass in (read(batches, count), read(batches, count, count), indexed):
        assert sorted(itertools.chain(*one_pass)) == list(range(len(lengths)))


@given(lengths, st.integers(1, 9), st.integers(0, 40))
def test_a_cursor_can_start_anywhere(lengths, batch_size, position):
    batches = make(lengths, batch_size, seed=3)
    assert read(batches, 5, position) == read(batches, position + 5)[position:]


def test_the_order_changes_with_the_pass_and_the_seed():
    first, second = read(make([1] * 20, 20, seed=0), 2)
    assert first != second
    assert read(make([1] * 20, 20, seed=1), 1) != [first]


def test_without_shuffling_the_users_order_is_kept():
    in_order = {"grouping": Grouping.LONG_APART}
    assert read(make([100, 1, 40], 2, **in_order), 2) == [[0, 1], [2]]
    assert read(make([4, 5000, 1, 3], 2, **in_order), 3) == [[0, 2], [1], [3]]


def test_one_long_row_pads_no_other():
    batches = make([5] * 999 + [5000], 10, seed=0)
    shapes = [batches[index][0]["number"].shape for index in range(len(batches))]
    assert shapes == [(10, 5)] * 99 + [(9, 5), (1, 5000)]


def test_the_longest_row_does_not_pad_those_that_are_only_long():
    batches = make([5] * 60 + [140] * 18 + [5000], 10, seed=None)
    shapes = {batches[index][0]["number"].shape for index in range(len(batches))}
    assert shapes == {(10, 5), (9, 140), (1, 5000)}


@given(lengths, st.none() | st.integers(1, 30))
def test_chunks_hold_every_row_once_in_a_few_sizes(lengths, batch_size):
    seen = []
    for chunk in chunks_by_shape(
        Numbering(), numbered(lengths), batch_size, lambda _: 20
    ):
        numbers = chunk.arrays[0]["number"][:, 0]
        assert len(numbers) in (1, 8, 20)
        assert chunk.real_rows <= (batch_size or 20)
        assert numbers.tolist() == chunk.row_numbers.tolist()
        seen += numbers[: chunk.real_rows].tolist()
    assert sorted(seen) == list(range(len(lengths)))


def test_a_nearly_empty_chunk_is_split_and_a_last_one_is_filled():
    def sizes(count, **options):
        rows = numbered([1] * count)
        chunks = chunks_by_shape(Numbering(), rows, None, lambda _: 512, **options)
        return [len(chunk.row_numbers) for chunk in chunks]

    assert [sizes(n) for n in (3, 80, 200, 520)] == [[8], [64, 64], [512], [512, 512]]
    assert sizes(520, few_sizes=False) == [512, 8]


def test_the_default_budget():
    budget = Budget(batch_size=64, updates=1000, max_passes=200)
    assert [budget.pick_batch_size(n) for n in (1, 90, 5000, 4999)] == [1, 90, 50, 64]
    epochs = [budget.settle(object(), None, n, 0)[0] for n in (1, 30, 9000, None)]
    assert epochs == [200, 34, 10, 10]


def test_a_great_many_rows_are_gone_through_in_ten_parts():
    budget = Budget(batch_size=1, updates=30, max_passes=200, min_passes=1)
    assert budget.settle(make([1] * 100, 1), None, None, 0) == (10, 10)
    assert budget.settle(make([1] * 100, 1), 3, None, 0) == (3, None)
