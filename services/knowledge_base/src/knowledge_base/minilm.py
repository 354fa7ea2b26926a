"""The default embeddings: MiniLM in ONNX, 23 MB, on the CPU."""

import os
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings
from tokenizers import Tokenizer, Truncation

_MAX_TOKENS = 256

# Both libraries report their use unless told not to before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


class MiniLM(Embeddings):
    def __init__(self, name: str) -> None:
        """`name` is a repository on the model hub, or a folder laid out like one."""
        import onnxruntime  # type: ignore[import-untyped]

        tokenizer = Tokenizer.from_file(_fetch(name, "tokenizer.json"))
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=_MAX_TOKENS), None
        self._tokenizer = tokenizer.compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # leave the other cores to the other requests
        self._session = onnxruntime.InferenceSession(
            _fetch(name, "onnx/model_quantized.onnx"), options, providers=["CPUExecutionProvider"]
        )

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # Singly: int8 scales are set per batch, so a text's vector would depend on its neighbours.
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        vector: list[float] = self._session.run(None, inputs)[0][0].mean(axis=0).tolist()
        return vector


def _fetch(name: str, file: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if Path(name).is_dir():
        return str(Path(name) / file)
    cached = try_to_load_from_cache(name, file)
    return cached if isinstance(cached, str) else hf_hub_download(name, file)
