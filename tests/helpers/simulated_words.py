"""A tiny untrained code encoder, and simulated trials whose label lies only in which words are fixated."""

import numpy as np
import pandas as pd

TELLING, OTHERS = ["alpha", "beta"], ["gamma", "delta", "omega", "sigma", "kappa", "theta"]
_PER_LINE = 4


def tiny_encoder(folder, seed=0, positions=34):
    """A RoBERTa with random weights, which still tells words apart, and windows of 30 tokens."""
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import RobertaConfig, RobertaModel, RobertaTokenizer

    bpe = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    bpe.train_from_iterator(
        [" ".join(TELLING + OTHERS)] * 2, 320, special_tokens=special, show_progress=False
    )
    bpe.save_model(str(folder))
    RobertaTokenizer.from_pretrained(folder).save_pretrained(folder)
    torch.manual_seed(seed)
    sizes = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = RobertaModel(RobertaConfig(vocab_size=320, max_position_embeddings=positions, **sizes))
    model.embeddings.position_embeddings.weight.data *= 0.3
    model.save_pretrained(folder)
    return folder


def word_study(participants=12, tasks=8, seed=0, prefix="t"):
    """Readers who `understood` look at `alpha`, and the others at `beta`, wherever a task has put these."""
    rng = np.random.default_rng(seed)
    fixations, trials, sources = [], [], []
    for task in (f"{prefix}{number}" for number in range(tasks)):
        words = rng.permutation(2 * (TELLING + OTHERS))
        lines = [" ".join(line) for line in words.reshape(-1, _PER_LINE)]
        columns = [
            1 + sum(len(one) + 1 for one in words[at - at % _PER_LINE : at]) for at in range(len(words))
        ]
        sources.append({"task": task, "text": "\n".join(lines)})
        for participant in range(participants):
            trial, understood = {"participant": f"p{participant}", "task": task}, int(rng.random() < 0.5)
            appeal = np.where(words == TELLING[1 - understood], 6.0, 1.0)
            seen = rng.choice(len(words), rng.integers(15, 30), p=appeal / appeal.sum())
            gaze = {
                "onset_ms": np.arange(len(seen)) * 900,
                "duration_ms": rng.integers(100, 400, len(seen)),
                "line": seen // _PER_LINE + 1,
                "column": np.take(columns, seen),
                "pupil": rng.normal(3, 0.1, len(seen)).round(3),
            }
            fixations.append(pd.DataFrame(trial | gaze))
            trials.append({**trial, "understood": understood, "rating": 1 + 2 * understood + rng.integers(3)})
    return {
        "fixations": pd.concat(fixations, ignore_index=True),
        "trials": pd.DataFrame(trials),
        "sources": pd.DataFrame(sources),
    }
