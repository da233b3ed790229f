"""Text to unit vectors, with a sentence encoder on the CPU.

Texts are never batched, so a vector depends on its own text alone.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import well_formed
from thinkingbox.search.bert import Bert
from thinkingbox.search.libraries import FOR_ONNX, provide
from thinkingbox.search.model_files import POOLING, SETTINGS, TOKENIZER, download, find, read_json, weights
from thinkingbox.search.protocol import THREADS

Vectors = NDArray[np.float32]

_MAX_TOKENS = 512


class Embedder:
    """Pools by the mean. Unless `bare`, heeds sentence-transformers' shorter window and first-token pooling."""

    def __init__(self, model: str, *, bare: bool = False) -> None:
        folder = find(model) or download(model)
        file = weights(folder)
        assert file is not None
        if file.suffix == ".onnx":
            provide(FOR_ONNX)
        try:
            self._open(folder, file, bare)
            self.dimensions = len(self.embed("Does it work?"))
            if isinstance(self._encode, Bert):
                self._encode.release()
        except Exception as error:
            raise InputError(
                f"{folder}: the embedding model does not load ({' '.join(str(error).split())[:300]}). "
                "If its files are damaged, delete them and download them again; else choose another model."
            ) from None
        is_e5 = re.search(r"(?<![a-z0-9])e5(?![a-z0-9])", Path(model).name.lower())
        self.query_prefix, self.passage_prefix = ("query: ", "passage: ") if is_e5 else ("", "")

    def embed(self, text: str) -> Vectors:
        """One vector, for as much of the text as fits the model's window."""
        return self._run(self._tokenizer.encode(well_formed(text)))

    def embed_whole(self, text: str) -> Vectors:
        """A row for each window of the text."""
        first = self._tokenizer.encode(well_formed(text))
        return np.stack([self._run(window) for window in (first, *first.overflowing)])

    def _open(self, folder: Path, file: Path, bare: bool) -> None:
        settings = [read_json(folder / name) for name in SETTINGS]
        keys = ["model_max_length", "max_position_embeddings", *([] if bare else ["max_seq_length"])]
        window = int(min([_MAX_TOKENS, *(each[key] for each in settings for key in keys if each.get(key))]))
        self._first_token = not bare and bool(read_json(folder / POOLING).get("pooling_mode_cls_token"))
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(window)

        self._encode = _onnx(file) if file.suffix == ".onnx" else Bert(file, read_json(folder / "config.json"))
        files = [
            (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in (file, folder / TOKENIZER)
        ]
        self.fingerprint = repr((files, window, self._first_token))
        """Changes whenever the vectors may."""

    def _run(self, tokens: Any) -> Vectors:
        states = self._encode(tokens.ids)
        if states.ndim == 2:
            states = states[0] if self._first_token else states.mean(axis=0)
        if not np.isfinite(states).all():
            raise ValueError("the model's output is not a number")
        vector: Vectors = (states / max(float(np.linalg.norm(states)), 1e-12)).astype(np.float32)
        return vector


def _onnx(file: Path) -> Callable[[list[int]], Vectors]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]

    def encode(ids: list[int]) -> Vectors:
        row = np.array([ids], np.int64)
        given = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}
        states: Vectors = session.run(None, {name: given[name] for name in names})[0][0]
        return states

    return encode
