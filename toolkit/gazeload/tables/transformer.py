"""Running a frozen transformer over a text of any length, and merging its subwords into words."""

import threading
from typing import Any

import numpy as np
import torch
import transformers

from gazeload_base.arrays import Floats, Ints
from gazeload_base.errors import InputError, argument
from gazeload_features.syntax.words import Words

_MOST_TOKENS = 512
# A tokenizer refuses to be used by two of a server's threads at once.
_IN_USE = threading.Lock()

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def load(source: str, name: str) -> tuple[Any, Any]:
    """Load an encoder's tokenizer and model. Code that comes with a model is never run."""
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        model, loading_info = transformers.AutoModel.from_pretrained(
            source, trust_remote_code=False, output_loading_info=True, dtype=torch.float32
        )
    except Exception as error:  # Each of the libraries beneath has errors of its own, with no common base.
        first_line = str(error).strip().partition("\n")[0]
        raise _unusable_encoder(name, first_line[:200] or type(error).__name__) from error

    # transformers makes up what a folder lacks: an empty vocabulary, or random weights.
    if len(tokenizer) <= len(tokenizer.all_special_ids) or not tokenizer.is_fast:
        raise _unusable_encoder(name, "it has no tokenizer that tells where its tokens lie")
    lacks_weights = any("pooler" not in key for key in loading_info["missing_keys"])
    if lacks_weights or model.config.is_encoder_decoder:
        raise _unusable_encoder(name, "its weights are not those of a whole encoder")
    return tokenizer, model.eval()


def embed_words(tokenizer: Any, model: Any, name: str, words: Words) -> Floats:
    """Average the last hidden states of each word's tokens. The result has the shape (words, hidden size)."""
    with _IN_USE, torch.inference_mode():
        # Code may spell a special token, as HTML does with <s>.
        encoded = tokenizer(
            words.text,
            return_offsets_mapping=True,
            return_special_tokens_mask=True,
            split_special_tokens=True,
        )
        in_text = np.flatnonzero(np.equal(encoded["special_tokens_mask"], 0))
        if not len(in_text):
            raise InputError(
                f"The encoder '{name}' finds no token in the code. Give the text that was shown."
            )
        first, stop = in_text[0], in_text[-1] + 1
        opening, tokens, closing = np.split(np.array(encoded["input_ids"]), [first, stop])
        states = _token_states(model, opening, tokens, closing, _longest_input(tokenizer, model))
    offsets = np.array(encoded["offset_mapping"])[first:stop]
    return _word_means(states, offsets, words)


def _longest_input(tokenizer: Any, model: Any) -> int:
    # RoBERTa keeps two of its positions for itself.
    positions = getattr(model.config, "max_position_embeddings", _MOST_TOKENS) - 2
    return min(_MOST_TOKENS, tokenizer.model_max_length, positions)


def _token_states(model: Any, opening: Ints, tokens: Ints, closing: Ints, longest_input: int) -> Floats:
    """Compute the last hidden states, of shape (tokens, hidden size), in windows that overlap by half.

    Each window is put between the special tokens `opening` and `closing`. A token takes its state from the
    window in which it is furthest from an end.
    """
    width = min(len(tokens), longest_input - len(opening) - len(closing))
    last_start = len(tokens) - width
    starts = [*range(0, last_start, max(1, width // 2)), last_start]
    positions = np.arange(width)
    depths = np.minimum(positions, positions[::-1]) + 1

    states: Floats = np.zeros((len(tokens), model.config.hidden_size), dtype=np.float32)
    best_depths = np.zeros(len(tokens))
    for start in starts:
        window = slice(start, start + width)
        input_ids = torch.from_numpy(np.concatenate([opening, tokens[window], closing]))
        output = model(input_ids=input_ids[None]).last_hidden_state[0].numpy()
        window_states = output[len(opening) : len(opening) + width]
        is_deeper = depths > best_depths[window]
        states[window][is_deeper] = window_states[is_deeper]
        best_depths[window][is_deeper] = depths[is_deeper]
    return states


def _word_means(states: Floats, offsets: Ints, words: Words) -> Floats:
    """Average the tokens that overlap each word. `offsets`, of shape (tokens, 2), count characters."""
    token_starts, token_stops = offsets.T
    first_tokens = token_stops.searchsorted(words.starts, "right")
    stop_tokens = token_starts.searchsorted(words.stops)
    means = []
    for first, stop in zip(first_tokens, stop_tokens, strict=True):
        means.append(states[first:stop].sum(axis=0) / max(1, stop - first))
    return np.array(means, dtype=np.float32)


def _unusable_encoder(name: str, cause: str) -> InputError:
    return InputError(
        f"The encoder '{name}' can't be loaded ({cause}). Check the name and the connection, or give "
        f"{argument('Search.encoders')} another Hugging Face name or a folder."
    )
