"""A code encoder by Hugging Face name or folder: finding it, telling it from others, and caching its work."""

import gc
import hashlib
import os
import re
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

from gazeload.io.cache import cached, key_of
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError, argument
from gazeload_features.syntax.words import Words
from gazeload_pipelines.models.sequence.estimators import require_libraries

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Otherwise loading a `.bin` checkpoint such as CodeBERT's asks the hub to convert it.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "true")

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
# Raise this when the same words and weights would get other vectors.
_METHOD = 1


@dataclass(frozen=True)
class CodeEncoder:
    """A frozen language model that gives each word of the code a vector.

    `fingerprint` is that of its weights, so that no other encoder can pass for it under its name.
    """

    name: str
    fingerprint: str

    @classmethod
    def named(cls, name: str) -> Self:
        whole_name = str(Path(name).resolve()) if Path(name).is_dir() else name
        return cls(whole_name, _fingerprint(_locate(whole_name)))

    def embed(self, words: Words) -> Floats:
        """A vector for each word. The model is loaded only for a text that is not cached."""
        return cached(
            "embeddings", key_of(_METHOD, self.fingerprint, words.text), partial(self._encoded, words)
        )

    def _encoded(self, words: Words) -> Floats:
        folder = self._own_folder()
        from gazeload.tables.transformer import embed_words

        return embed_words(*_loaded(str(folder), self.name), self.name, words)

    def _own_folder(self) -> Path:
        name = os.environ.get("GAZELOAD_ENCODER") or self.name
        if _fingerprint(folder := _locate(name)) != self.fingerprint:
            raise InputError(
                f"The encoder '{name}' has other weights than the '{self.name}' that the model had. "
                "Name a folder that holds those in GAZELOAD_ENCODER, or tune again."
            )
        return folder


def free_memory() -> None:
    """Unload the encoder that is kept for further texts, if one was ever loaded."""
    if _loaded.cache_info().currsize:
        _loaded.cache_clear()
        gc.collect()


@lru_cache(1)
def _loaded(source: str, name: str) -> tuple[Any, Any]:
    # PyTorch takes seconds to import, and cached vectors need none of it.
    from gazeload.tables.transformer import load

    return load(source, name)


def _locate(name: str) -> Path:
    """The folder of an encoder's files. The hub is asked only for one that is not on this machine."""
    require_libraries(["torch", "transformers"])
    folder: Path | None = None
    if Path(name).is_dir():
        folder = Path(name)
    elif _HUB_NAME.fullmatch(name):
        if not _weight_files(_snapshot(name)):
            _loaded(name, name)
        folder = _snapshot(name)
    if folder is None or not _weight_files(folder):
        raise InputError(
            f"The encoder '{name}' is neither a Hugging Face name nor a folder with a model's weights. Give "
            f"{argument('Search.encoders')} one of these; for a stored model, name its encoder's folder in "
            "GAZELOAD_ENCODER."
        )
    return folder


def _snapshot(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        config = try_to_load_from_cache(name, "config.json")
    except HFValidationError:
        return None
    return Path(config).parent if isinstance(config, str) else None


def _weight_files(folder: Path | None) -> list[Path]:
    return sorted(folder.glob("*.safetensors")) or sorted(folder.glob("pytorch_model*.bin")) if folder else []


def _fingerprint(folder: Path) -> str:
    stats = {path: path.stat() for path in _weight_files(folder)}
    return key_of([_digest(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()])


@lru_cache
def _digest(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
