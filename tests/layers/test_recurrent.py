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
        order = slice(None, None, -1 if lstm.loop.go_backwards else 1)
        for row in range(2):
            expected = to_numpy(stock(x[row, mask[row]][order][None].copy()))
            ours = (outputs[row, mask[row]][order], output[row], memory[row])
            for found, wanted in zip(ours, expected, strict=True):
                np.testing.assert_allclose(found[..., half], wanted[0], atol=1e-5)
    assert not outputs[~mask].any()


def test_the_decoders_two_modes_agree():
    inputs, memory = normal(2, 4, 3), normal(2, 5, 6)
    attend = {"memory": memory, "memory_mask": np.arange(5) < [[3], [5]]}
    _, first_state = layers.RecurrentEncoder(8, num_layers=2)(memory)
    decoder = layers.RecurrentDecoder(8, num_layers=2)
    forced = to_numpy(decoder(inputs, initial_state=first_state, **attend))
    state = decoder.start(2, width=3, initial_state=first_state)
    for step in range(4):
        copies = np.repeat(inputs[:, step, None], 3, axis=1)
        outputs, state = decoder.step(copies, state, **attend)
        np.testing.assert_allclose(to_numpy(outputs)[:, 2], forced[:, step], atol=1e-5)
    with pytest.raises(ValueError, match="on every call or on none"):
        decoder(inputs)


def test_padding_gets_no_attention():
    query, memory = normal(2, 3, 4), normal(2, 5, 6)
    attention = layers.MultiplicativeAttention()
    mask = np.tile(np.arange(5) < 2, (2, 1))
    averages, weights = to_numpy(attention(query, memory, memory_mask=mask))
    assert not weights[..., 2:].any()
    unpadded, _ = to_numpy(attention(query, memory[:, :2]))
    np.testing.assert_allclose(averages, unpadded, atol=1e-6)
