"""A tiny untrained code encoder, and simulated trials whose label lies only in which words are fixated."""

import numpy as np
import pandas as pd

TELLING = ["alpha", "beta"]
OTHERS = ["gamma", "delta", "omega", "sigma", "kappa", "theta"]
VECTOR_WIDTH = 24
_WORDS_IN_A_LINE = 4


def tiny_encoder(folder, seed=0, positions=34):
    """Save a RoBERTa with random weights, which still tells words apart. It reads 30 tokens at a time."""
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import RobertaConfig, RobertaModel, RobertaTokenizer

    tokenizer = ByteLevelBPETokenizer()
    text = " ".join(TELLING + OTHERS)
    special_tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer.train_from_iterator([text, text], 320, special_tokens=special_tokens, show_progress=False)
    tokenizer.save_model(str(folder))
    RobertaTokenizer.from_pretrained(folder).save_pretrained(folder)

    torch.manual_seed(seed)
    config = RobertaConfig(
        vocab_size=320,
        max_position_embeddings=positions,
        hidden_size=VECTOR_WIDTH,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
    )
    model = RobertaModel(config)
    model.embeddings.position_embeddings.weight.data *= 0.3
    model.save_pretrained(folder)
    return folder


def word_study(participants=12, tasks=8, seed=0, prefix="t"):
    """Simulate readers who look at `alpha` if they `understood`, and otherwise at `beta`."""
    rng = np.random.default_rng(seed)
    fixations = []
    trials = []
    sources = []
    for task_number in range(tasks):
        task = f"{prefix}{task_number}"
        words = rng.permutation(2 * (TELLING + OTHERS))
        lines = words.reshape(-1, _WORDS_IN_A_LINE)
        sources.append({"task": task, "text": "\n".join(" ".join(line) for line in lines)})
        for participant in range(participants):
            keys = {"participant": f"p{participant}", "task": task}
            understood = int(rng.random() < 0.5)
            gaze = _reading(lines, "alpha" if understood else "beta", rng)
            fixations.append(pd.DataFrame(keys | gaze))
            rating = 1 + 2 * understood + rng.integers(3)
            trials.append({**keys, "understood": understood, "rating": rating})
    return {
        "fixations": pd.concat(fixations, ignore_index=True),
        "trials": pd.DataFrame(trials),
        "sources": pd.DataFrame(sources),
    }


def _reading(lines, favourite, rng):
    """Draw one trial's fixations, on which the favourite word is six times as likely as any other."""
    widths = np.char.str_len(lines) + 1
    columns = (1 + widths.cumsum(axis=1) - widths).ravel()
    appeal = np.where(lines.ravel() == favourite, 6.0, 1.0)
    count = rng.integers(15, 30)
    fixated = rng.choice(lines.size, count, p=appeal / appeal.sum())
    return {
        "onset_ms": np.arange(count) * 900,
        "duration_ms": rng.integers(100, 400, count),
        "line": fixated // _WORDS_IN_A_LINE + 1,
        "column": columns[fixated],
        "pupil": rng.normal(3, 0.1, count).round(3),
    }
