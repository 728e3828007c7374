"""How a model is exported, to be served without kerakit."""

import os
from typing import Any

from kerakit.data.codec import Inputs
from kerakit.models.codec_model import CodecModel
from kerakit.training import export
from kerakit.training.export import Endpoint


class ServedModel(CodecModel):
    """A model whose whole `predict`, but for its codec, can be one graph."""

    def export(
        self,
        filepath: Any,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **options: Any,
    ) -> None:
        """Writes a TensorFlow SavedModel, with the codec in `encoding.json` beside it.

        Its endpoint `serve` takes a dict of encoded arrays, of any number of rows
        and steps, and gives `predict`'s answers as a dict of tensors.

        Args:
            filepath: The folder to write.
            format: Only `"tf_saved_model"`.
            verbose: Whether to print the endpoint's signature, as by default.
            input_signature: Must be left out, as the codec decides it.
            **options: For a model that searches: `search`, `max_length`,
                `min_length`, `banned`, `prefix` and `allowed`, as for `decode`.
        """
        if format != "tf_saved_model" or input_signature is not None:
            raise ValueError(
                'A kerakit model is exported as a "tf_saved_model", with a signature '
                f"of its own. Received: {format=}, {input_signature=}"
            )
        self._check_adapted()
        endpoint, folder = self._endpoint(**options), os.fspath(filepath)
        if export.can_trace():
            encoding = {"model": type(self).__name__} | self.codec.describe()
            export.write_saved_model(
                self, endpoint, encoding, folder, verbose is None or bool(verbose)
            )
        else:
            export.export_on_tensorflow(
                self._copy(), filepath=folder, verbose=verbose, **options
            )

    def _endpoint(self, **options: Any) -> Endpoint:
        if options:
            raise TypeError(
                f"A {type(self).__name__} does not search, so its `export` takes no "
                f"options. Received: {sorted(options)}"
            )
        return Endpoint(self.codec.input_specs(), self._serve, {})

    def _serve(self, x: Inputs) -> dict[str, Any]:
        """Returns a server's answers to an encoded `x`."""
        raise NotImplementedError
