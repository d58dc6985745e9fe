import pytest

from kgplm_jax import presets


def resolved(rows, **given):
    return (
        presets.load("teach", {f"train.{k}": v for k, v in given.items()})
        .for_rows(rows, 128, 6)
        .train
    )


def test_more_text_gets_more_training_in_all_but_fewer_passes():
    sizes = [1, 10, 56, 560, 5600, 150_000]
    seen = [resolved(rows).steps * resolved(rows).batch_size for rows in sizes]
    epochs = [round(total / rows, 1) for total, rows in zip(seen, sizes, strict=True)]
    assert seen == sorted(seen) and epochs == sorted(epochs, reverse=True) and epochs[-1] >= 3


@pytest.mark.parametrize("given", [{"steps": 7}, {"batch_size": 3}, {"learning_rate": 0.5}])
def test_a_given_setting_is_kept(given):
    assert {key: getattr(resolved(56, **given), key) for key in given} == given


def test_epochs_count_passes_over_the_text():
    assert resolved(60, epochs=2, batch_size=4).steps == 30


def test_a_deeper_model_gets_a_lower_rate_unless_one_is_given():
    rates = [presets.load("teach").for_rows(200, 128, n).train.learning_rate for n in (2, 6, 12)]
    assert rates == [6e-4, 6e-4, 3e-4]
    assert (
        presets.load("teach", {"train.learning_rate": 1e-3})
        .for_rows(200, 128, 12)
        .train.learning_rate
        == 1e-3
    )


def test_a_decoder_gets_more_steps_and_more_replay_unless_they_are_given():
    masked = presets.load("teach").for_rows(200, 128, 6)
    decoder = presets.load("teach").for_decoder().for_rows(200, 128, 6)
    assert decoder.train.steps > 1.9 * masked.train.steps
    assert (masked.retention.replay_weight, decoder.retention.replay_weight) == (2.5, 5)
    given = presets.load("teach", {"retention.replay_weight": 0, "train.steps": 7})
    given = given.for_decoder().for_rows(200, 128, 6)
    assert (given.retention.replay_weight, given.train.steps) == (0, 7)
