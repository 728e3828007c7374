import keras
import numpy as np
import pytest
from cases import to_numpy

from kerakit import layers

pytestmark = pytest.mark.brief


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype("float32")


def test_the_encoder_equals_kerass_bidirectional_lstm():
    x, mask = normal(2, 5, 3), np.array([[1, 1, 0, 1, 0], [1] * 5], bool)
    encoder = layers.RecurrentEncoder(8)
    outputs, ((output, memory),) = to_numpy(encoder(x, mask=mask))
    for half, lstm in zip((slice(0, 4), slice(4, 8)), encoder.stack, strict=True):
        kernel, bias = lstm.projection.get_weights()
        stock = keras.layers.LSTM(4, return_sequences=True, return_state=True)
        stock.build(x.shape)
        stock.set_weights(
            [kernel, *lstm.loop.get_weights(), bias + np.repeat([0, 1, 0, 0], 4)]
        )
        order = slice(None, None, -1 if lstm.go_backwards else 1)
        for row in range(2):
            expected = to_numpy(stock(x[row, mask[row]][order][None].copy()))
            ours = (outputs[row, mask[row]][order], output[row], memory[row])
            for found, wanted in zip(ours, expected, strict=True):
                np.testing.assert_allclose(found[..., half], wanted[0], atol=1e-5)
    assert not outputs[~mask].any()


@pytest.mark.parametrize(
    ("cell", "attention"), [("lstm", "multiplicative"), ("gru", "additive")]
)
def test_the_decoders_two_modes_agree(cell, attention):
    inputs, memory = normal(2, 4, 3), normal(2, 5, 6)
    attend = {"memory": memory, "memory_mask": np.arange(5) < [[3], [5]]}
    _, first_state = layers.RecurrentEncoder(8, num_layers=2, cell=cell)(memory)
    decoder = layers.RecurrentDecoder(8, 2, cell, attention)
    forced = to_numpy(decoder(inputs, initial_state=first_state, **attend))
    state = decoder.start(2, width=3, initial_state=first_state)
    for step in range(4):
        copies = np.repeat(inputs[:, step, None], 3, axis=1)
        outputs, state = decoder.step(copies, state, **attend)
        np.testing.assert_allclose(to_numpy(outputs)[:, 2], forced[:, step], atol=1e-5)
    with pytest.raises(ValueError, match="on every call or on none"):
        decoder(inputs)


@pytest.mark.parametrize(
    "kind", [layers.MultiplicativeAttention, layers.AdditiveAttention]
)
def test_padding_gets_no_attention(kind):
    query, memory = normal(2, 3, 4), normal(2, 5, 6)
    attention = kind()
    mask = np.tile(np.arange(5) < 2, (2, 1))
    averages, weights = to_numpy(attention(query, memory, memory_mask=mask))
    assert not weights[..., 2:].any()
    unpadded, _ = to_numpy(attention(query, memory[:, :2]))
    np.testing.assert_allclose(averages, unpadded, atol=1e-6)


def test_the_gru_equals_kerass():
    x = normal(2, 5, 3)
    encoder = layers.RecurrentEncoder(4, bidirectional=False, cell="gru")
    outputs, _ = to_numpy(encoder(x))
    kernel, bias, recurrent = encoder.get_weights()
    stock = keras.layers.GRU(4, return_sequences=True)
    stock.build(x.shape)
    biases = np.stack([np.roll(bias, -4), 0 * bias])
    stock.set_weights([np.roll(kernel, -4, axis=1), recurrent, biases])
    np.testing.assert_allclose(outputs, to_numpy(stock(x)), atol=1e-5)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_written_out_gradient_equals_finite_differences(cell):
    """Gradients pass through outputs, last states, first states and padding."""
    x, y = normal(2, 4, 3), normal(2, 4, 4)
    inputs = keras.Input((4, 3))
    embedded = keras.layers.Dense(3)(inputs)
    mask = keras.ops.greater(inputs[..., 0], -0.5)
    assert 0 < (x[..., 0] > -0.5).mean() < 1
    memory, state = layers.RecurrentEncoder(4, cell=cell)(embedded, mask=mask)
    outputs = layers.RecurrentDecoder(4, cell=cell)(memory, initial_state=state)
    model = keras.Model(inputs, outputs * 10)
    model.compile(keras.optimizers.SGD(1.0), "mse")
    start = model.get_weights()
    model.train_on_batch(x, y)
    gradients = [old - new for old, new in zip(start, model.get_weights(), strict=True)]

    def loss_at(index, change):
        model.set_weights(
            [w + change if i == index else w for i, w in enumerate(start)]
        )
        return np.mean((model.predict_on_batch(x) - y) ** 2)

    for index, gradient in enumerate(gradients):
        change = 1e-3 * normal(*gradient.shape)
        slope = (loss_at(index, change) - loss_at(index, -change)) / 2
        assert np.sum(gradient * change) == pytest.approx(slope, rel=0.02, abs=2e-6)
