"""A code encoder, named by its Hugging Face name or its folder. Its vectors are cached."""

import gc
import os
import re
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

from gazeload.io.cache import cached, key_of
from gazeload.io.writing import checksum
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError, argument
from gazeload_features.syntax.words import Words
from gazeload_pipelines.models.sequence.estimators import require_libraries

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Otherwise loading a `.bin` checkpoint such as CodeBERT's asks the hub to convert it.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "true")

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
# Raise this when the same words and weights would get other vectors.
_METHOD_VERSION = 1


@dataclass(frozen=True)
class CodeEncoder:
    """A frozen language model that gives each word of the code a vector.

    `fingerprint` is a checksum of its weights, so that no other encoder can pass for it under its name.
    """

    name: str
    fingerprint: str

    @classmethod
    def named(cls, name: str) -> Self:
        """Find the encoder with this Hugging Face name or in this folder, downloading it if needed."""
        if Path(name).is_dir():
            name = str(Path(name).resolve())
        return cls(name, _fingerprint(_locate(name)))

    def embed(self, words: Words) -> Floats:
        """Return the words' vectors, of shape (words, hidden size). A cached text needs no model."""
        key = key_of(_METHOD_VERSION, self.fingerprint, words.text)
        return cached("embeddings", key, partial(self._run_model, words))

    def _run_model(self, words: Words) -> Floats:
        folder = self._verified_folder()
        from gazeload.tables.transformer import embed_words

        tokenizer, model = _load_model(str(folder), self.name)
        return embed_words(tokenizer, model, self.name, words)

    def _verified_folder(self) -> Path:
        """Find the encoder's folder, which may have moved, and check that it has the same weights."""
        name = os.environ.get("GAZELOAD_ENCODER") or self.name
        folder = _locate(name)
        if _fingerprint(folder) != self.fingerprint:
            raise InputError(
                f"The encoder '{name}' has other weights than the '{self.name}' that the model had. "
                "Name a folder that holds those in GAZELOAD_ENCODER, or tune again."
            )
        return folder


def free_memory() -> None:
    """Unload the encoder that is kept for further texts, if one was ever loaded."""
    if _load_model.cache_info().currsize:
        _load_model.cache_clear()
        gc.collect()


@lru_cache(1)
def _load_model(source: str, name: str) -> tuple[Any, Any]:
    # PyTorch takes seconds to import, and cached vectors need none of it.
    from gazeload.tables.transformer import load

    return load(source, name)


def _locate(name: str) -> Path:
    """Find the folder of an encoder's files. The hub is asked only for one that is not on this machine."""
    require_libraries(["torch", "transformers"])
    folder: Path | None = None
    if Path(name).is_dir():
        folder = Path(name)
    elif _HUB_NAME.fullmatch(name):
        if not _weight_files(_downloaded_folder(name)):
            # Loading downloads it.
            _load_model(name, name)
        folder = _downloaded_folder(name)
    if folder is None or not _weight_files(folder):
        raise InputError(
            f"The encoder '{name}' is neither a Hugging Face name nor a folder with a model's weights. Give "
            f"{argument('Search.encoders')} one of these; for a stored model, name its encoder's folder in "
            "GAZELOAD_ENCODER."
        )
    return folder


def _downloaded_folder(name: str) -> Path | None:
    """Look a model up in Hugging Face's cache on this machine."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        config = try_to_load_from_cache(name, "config.json")
    except HFValidationError:
        return None
    return Path(config).parent if isinstance(config, str) else None


def _weight_files(folder: Path | None) -> list[Path]:
    if folder is None:
        return []
    return sorted(folder.glob("*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))


def _fingerprint(folder: Path) -> str:
    checksums = []
    for path in _weight_files(folder):
        status = path.stat()
        checksums.append(_file_checksum(path, status.st_size, status.st_mtime_ns))
    return key_of(checksums)


@lru_cache
def _file_checksum(path: Path, size: int, modified_ns: int) -> str:
    """Hash a file. Its size and time are only part of the cache's key, so that a change is noticed."""
    return checksum(path)
