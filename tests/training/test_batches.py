from typing import NamedTuple

import grain
import numpy as np
import pytest

from kgplm_jax.training import batches, packing

ROWS = [np.array([number]) for number in range(1, 11)]


def order(seed, steps):
    return np.concatenate(list(batches.shuffled(ROWS, 4, seed, steps))).ravel().tolist()


def test_each_epoch_has_every_row_once_in_an_order_of_its_own():
    first, second = np.split(np.array(order(0, range(5))), 2)
    assert sorted(first) == sorted(second) == list(range(1, 11))
    assert list(first) != list(second)
    assert order(1, range(5))[:10] not in (list(first), list(second))


def test_the_order_goes_on_from_any_step_across_epochs():
    whole = order(2**32 - 1, range(9))
    for step in range(9):
        assert order(2**32 - 1, range(step, 9)) == whole[4 * step :]


def test_held_out_rows_come_once_each_and_zeros_fill_the_last_batch():
    seen = np.concatenate(list(batches.validation_batches(ROWS, 4, most=5))).ravel()
    assert sorted(seen) == [0, 0, *range(1, 11)]
    assert len(list(batches.validation_batches(ROWS, 4, most=2))) == 2


def test_shares_make_up_the_batch_and_only_their_own_rows_are_read():
    read = []

    class Watched(list):
        def __getitem__(self, index):
            read.append(index + 1)
            return ROWS[index]

    (own,) = batches.shuffled(Watched(ROWS), 4, 0, range(1, 2), share=lambda _: [1, 3])
    assert own.ravel().tolist() == read == order(0, range(1, 2))[1::2]
    (last,) = batches.shuffled(ROWS, 4, 0, range(1, 2), share=lambda _: [3, 4, 5])
    assert last.ravel().tolist() == [read[-1], 0, 0]


def drawn(stream):
    return np.concatenate(list(stream)).tolist()


@pytest.mark.parametrize("size", [1, 2, 17, 257, 4**8, 4**8 + 1, 4**8 + 2])
def test_every_row_is_drawn_once_an_epoch_at_any_size(size):
    seed = int(np.random.default_rng(size).integers(2**32))
    epoch = seed % 3
    one = drawn(batches.shuffled(range(size), size, seed, range(epoch, epoch + 1)))
    assert sorted(one) == list(range(size))


def test_validation_draws_the_last_of_65537_rows_like_any_other():
    size = 4**8 + 1
    sample = drawn(batches.validation_batches(range(size), size, most=2))
    assert sorted(sample) == list(range(size))
    assert sample[-1] != size - 1


@pytest.mark.parametrize("size", [5, 4**7 + 1, 4**8, 4**8 + 2, 2 * 4**8 + 1, 4**9])
def test_other_sizes_keep_grains_order_so_that_stored_runs_resume(size):
    theirs = grain.MapDataset.range(size).shuffle(0)
    assert drawn(batches.validation_batches(range(size), 5, most=1)) == list(theirs[:5])


def test_processes_that_agree_on_their_batches_get_the_same_ones(monkeypatch):
    alone = order(0, range(40))
    monkeypatch.setattr(batches.hosts, "is_distributed", lambda: True)
    monkeypatch.setattr(batches.hosts, "exchange", lambda text: [text])
    assert order(0, range(40)) == alone


def test_the_batches_are_the_same_for_any_number_of_workers():
    one, many = (drawn(batches.shuffled(ROWS, 4, 3, range(40), workers=n)) for n in (1, 7))
    assert one == many


def test_packing_takes_the_fullest_row_that_fits_and_numbers_its_examples():
    class Text(NamedTuple):
        tokens: np.ndarray
        segments: np.ndarray

    lengths = np.random.default_rng(0).integers(1, 33, 300).tolist()
    expected = []
    for number in sorted(range(300), key=lambda n: -lengths[n]):
        fitting = [used for used in expected if used + lengths[number] <= 32]
        if fitting:
            expected[expected.index(max(fitting))] += lengths[number]
        else:
            expected.append(lengths[number])
    places = packing.arrange(lengths, 32)
    assert sorted(sum(lengths[n] for n in row) for row in places) == sorted(expected)

    texts = [Text(np.full(size, n), np.ones(size, int)) for n, size in enumerate(lengths)]
    for row, tokens, segments in zip(places, *packing.join(texts, places, 32), strict=True):
        for segment, number in enumerate(row, 1):
            assert tokens[segments == segment].tolist() == [number] * lengths[number]
