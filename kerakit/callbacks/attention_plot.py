"""Draws what a model attends to while it trains."""

import functools
import inspect
from typing import Any

import keras
import numpy as np
import pandas as pd

from kerakit import plots, probing
from kerakit.activations import choose_layers
from kerakit.callbacks.frame import MAX_PANELS, Panel
from kerakit.callbacks.plot import FilePath, Plot
from kerakit.layer_calls import Call, layer_paths, watching
from kerakit.layers.feature_attention import FeatureAttention
from kerakit.plots.style import add_note

# Each returns its weights too, given `return_attention_scores=True`.
_ATTENTION_LAYERS = (
    FeatureAttention,
    keras.layers.Attention,
    keras.layers.AdditiveAttention,
    keras.layers.MultiHeadAttention,
    keras.layers.GroupQueryAttention,
)
_MAX_BARS = 40


class AttentionPlot(Plot):
    """Draws a bar for each feature's mean attention, or an alignment for each row.

    The weights come from the model's `attention` method, if it has one. Else they
    come from the first call of a `FeatureAttention` or of one of Keras's attention
    layers, whose heads are averaged.

    Args:
        x: Inputs, as `predict` takes them. For alignments, up to 16 rows; for bars,
            a sample of 2,000 is used.
        y: For a sequence model, the outputs to align. By default, its own.
        filepath: As for `Plot`.
        every: As for `Plot`.
        log_dir: As for `Plot`.
        layer: The path or name of another attention layer; or of any layer that puts
            out weights, such as a `Dense` with a softmax.

    Example:

    >>> callback = AttentionPlot(["chat", "eau"], filepath="alignments.gif")
    """

    def __init__(
        self,
        x: Any,
        y: Any = None,
        filepath: FilePath = "attention.png",
        every: int | None = None,
        log_dir: FilePath = None,
        layer: str | keras.Layer | None = None,
    ) -> None:
        super().__init__([], filepath, every, log_dir)
        # A short list of arrays may be rows of tokens, and not several inputs.
        is_few = isinstance(x, list | tuple) and 1 <= len(x) <= MAX_PANELS
        self.x, self.y = (x, y) if is_few else probing.sample_examples(x, y)
        self.layer = layer

    def _panels(self) -> list[Panel]:
        weights = self._weights()
        if isinstance(weights, pd.DataFrame):
            # In their own order, the bars keep their places from frame to frame.
            draw = functools.partial(
                plots.attention, weights, max_bars=_MAX_BARS, sort=False
            )
            height = 0.9 + 0.17 * min(weights.shape[1], _MAX_BARS)
            return [Panel("features", draw, (5.0, max(height, 3.8)))]
        if len(weights) > MAX_PANELS:
            raise ValueError(
                f"A picture holds up to {MAX_PANELS} alignments; pass a slice of `x`. "
                f"Received: {len(weights)} rows"
            )
        return [
            Panel(str(row), functools.partial(_draw_alignment, table), _size_for(table))
            for row, table in enumerate(weights)
        ]

    def _weights(self) -> Any:
        """Returns one (rows, features) table, or a list with a table for each row."""
        method = getattr(self.model, "attention", None)
        # A subclass may well keep a layer under that name.
        if self.layer is not None or not inspect.ismethod(method):
            return self._layer_weights()
        takes_y = self.y is not None and "y" in inspect.signature(method).parameters
        weights = method(self.x, y=self.y) if takes_y else method(self.x)
        if isinstance(weights, list | pd.DataFrame):
            return weights
        return self._as_tables(probing.as_arrays(weights))

    def _layer_weights(self) -> Any:
        model = self.model
        batches = probing.batches(model, probing.model_inputs(model, self.x, self.y))
        probing.ensure_built(model, batches[0])
        paths = layer_paths(model)
        if self.layer is None:
            chosen = {p for p in paths if isinstance(paths[p], _ATTENTION_LAYERS)}
        else:
            chosen = choose_layers(paths, self.layer)
        calls: list[Call] = []

        def listen(call: Call) -> None:
            if call.path in chosen:
                calls.append(call)

        parts = []
        for batch in batches:
            with watching(model, listen):
                model(batch, training=False)
            if not calls:
                raise ValueError(
                    "The model must have an `attention` method or call an attention "
                    "layer; or else `layer` must name one that puts out weights, from "
                    f"{list(paths)[:50]}. Received: layer={self.layer!r}"
                )
            parts.append(_weights_of(calls[0]))
            calls.clear()
        return self._as_tables(np.concatenate(parts))

    def _as_tables(self, weights: np.ndarray) -> Any:
        if weights.ndim > 2:
            heads = weights.reshape(len(weights), -1, *weights.shape[-2:])
            return list(heads.mean(axis=1))
        names = getattr(self.x, "columns", ())
        return pd.DataFrame(
            weights, columns=names if len(names) == weights.shape[-1] else None
        )


def _weights_of(call: Call) -> np.ndarray:
    weights = call.outputs
    if isinstance(call.layer, _ATTENTION_LAYERS):
        _, weights = call.function(return_attention_scores=True)
    array = probing.to_numpy(keras.tree.flatten(weights)[0]).astype(float)
    if isinstance(call.layer, FeatureAttention):  # It may be applied at every step.
        return array.reshape(len(array), -1, array.shape[-1]).mean(axis=1)
    return array


def _draw_alignment(table: Any, ax: Any) -> None:
    if np.size(table):
        plots.alignment(table, ax)
    else:  # An untrained model may end its output at once.
        add_note(ax, "the output is empty")
        ax.set(xlabel="source", ylabel="output", xticks=[], yticks=[])


def _size_for(table: Any) -> tuple[float, float]:
    # From the source alone, whose length does not change with training.
    extra = 0.17 * max(min(np.shape(table)[1], 60) - 14, 0)
    return 4.6 + extra, 3.6 + extra
