"""Running a frozen transformer over a text of any length, and merging its subwords into words."""

import threading
from typing import Any

import numpy as np
import torch
import transformers

from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError, argument
from gazeload_features.syntax.words import Words

_MOST_TOKENS = 512
# A tokenizer refuses to be used by two of a server's threads at once.
_IN_USE = threading.Lock()

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def load(source: str, name: str) -> tuple[Any, Any]:
    """The tokenizer and the model. Code that comes with a model is never run."""
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        model, report = transformers.AutoModel.from_pretrained(
            source, trust_remote_code=False, output_loading_info=True, dtype=torch.float32
        )
    except Exception as error:  # Each of the libraries beneath has errors of its own, with no common base.
        raise _unusable(name, str(error).strip().partition("\n")[0][:200] or type(error).__name__) from error
    # transformers makes up what a folder lacks: an empty vocabulary, or random weights.
    if len(tokenizer) <= len(tokenizer.all_special_ids) or not tokenizer.is_fast:
        raise _unusable(name, "it has no tokenizer that tells where its tokens lie")
    if any("pooler" not in key for key in report["missing_keys"]) or model.config.is_encoder_decoder:
        raise _unusable(name, "its weights are not those of a whole encoder")
    return tokenizer, model.eval()


def embed_words(tokenizer: Any, model: Any, name: str, words: Words) -> Floats:
    """Each word's mean last hidden state. A long text is read in windows that overlap by half, and a token
    takes its state from the window in which it is furthest from an end."""
    with _IN_USE, torch.inference_mode():
        # RoBERTa keeps two of its positions for itself.
        positions = getattr(model.config, "max_position_embeddings", _MOST_TOKENS) - 2
        size = min(_MOST_TOKENS, tokenizer.model_max_length, positions)
        # Code may spell a special token, as HTML does with <s>.
        encoded = tokenizer(
            words.text,
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
            split_special_tokens=True,
        )
        ids, own = np.array(encoded["input_ids"]), np.flatnonzero(np.equal(encoded["special_tokens_mask"], 0))
        if not len(own):
            raise InputError(
                f"The encoder '{name}' finds no token in the code. Give the text that was shown."
            )
        opening, tokens, closing = np.split(ids, [own[0], own[-1] + 1])
        width = min(len(tokens), size - len(opening) - len(closing))
        states = np.zeros((len(tokens), model.config.hidden_size), dtype=np.float32)
        margins, depth = np.zeros(len(tokens)), np.minimum(np.arange(width), np.arange(width)[::-1]) + 1
        for start in [*range(0, len(tokens) - width, max(1, width // 2)), len(tokens) - width]:
            span = slice(start, start + width)
            inputs = torch.from_numpy(np.concatenate([opening, tokens[span], closing]))[None]
            output = model(input_ids=inputs).last_hidden_state[0, len(opening) :][:width].numpy()
            better = depth > margins[span]
            states[span][better], margins[span][better] = output[better], depth[better]
    starts, stops = np.array(encoded["offset_mapping"])[own[0] : own[-1] + 1].T
    firsts, ends = stops.searchsorted(words.starts, "right"), starts.searchsorted(words.stops)
    merged = [
        states[first:end].sum(axis=0) / max(1, end - first) for first, end in zip(firsts, ends, strict=True)
    ]
    return np.array(merged, dtype=np.float32)


def _unusable(name: str, cause: str) -> InputError:
    return InputError(
        f"The encoder '{name}' can't be loaded ({cause}). Check the name and the connection, or give "
        f"{argument('Search.encoders')} another Hugging Face name or a folder."
    )
