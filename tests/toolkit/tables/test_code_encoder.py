import shutil
from pathlib import Path

import numpy as np
import pytest

from gazeload import InputError
from gazeload.tables.code_encoder import CodeEncoder
from gazeload_features.syntax.words import Words
from simulated_words import tiny_encoder


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    monkeypatch.setenv("GAZELOAD_CACHE", "cache")


def embed(encoder, text):
    return CodeEncoder.named(str(encoder)).embed(Words.of(text))


def test_a_word_is_the_mean_of_its_subwords(encoder):
    from transformers import AutoModel, AutoTokenizer

    text = "alpha\n  xyz é"
    tokens = AutoTokenizer.from_pretrained(encoder)(text, return_tensors="pt")
    states = AutoModel.from_pretrained(encoder)(**tokens).last_hidden_state[0].detach().numpy()
    # <s>, alpha, three blanks, x, y, z, a blank, the two bytes of é, </s>
    assert len(states) == 12
    np.testing.assert_allclose(
        embed(encoder, text), [states[1], states[5:8].mean(0), states[9:11].mean(0)], atol=1e-5
    )


def test_a_checkpoint_in_codeberts_older_form(encoder):
    import torch
    from transformers import AutoModel

    folder = shutil.copytree(encoder, Path("old"), ignore=shutil.ignore_patterns("*.safetensors", "tok*"))
    torch.save(AutoModel.from_pretrained(encoder).state_dict(), folder / "pytorch_model.bin")
    assert np.array_equal(embed(folder, "alpha x"), embed(encoder, "alpha x"))


def test_a_long_text_is_read_in_windows_and_special_tokens_in_it_are_text(encoder):
    vectors = embed(encoder, " ".join(["alpha", "beta"] * 100 + ["<s>", "</s>"]))
    assert vectors.shape == (202, 24)
    assert np.abs(vectors).sum(axis=1).min() > 0
    likeness = np.corrcoef(vectors[2:200])[0]
    assert likeness[::2].min() > likeness[1::2].max()


def test_results_are_cached_and_a_damaged_one_is_made_again(encoder):
    folder = shutil.copytree(encoder, "copy")
    copy = CodeEncoder.named(folder)
    words = Words.of("alpha beta")
    first = copy.embed(words)
    (stored,) = Path("cache/embeddings").rglob("output.pkl")
    stored.write_bytes(stored.read_bytes()[:150])
    assert np.array_equal(copy.embed(words), first)
    shutil.rmtree(folder)
    assert np.array_equal(copy.embed(words), first)
    with pytest.raises(InputError, match="GAZELOAD_ENCODER"):
        copy.embed(Words.of("new code"))


def test_other_weights_never_stand_in_but_a_moved_encoder_does(encoder, tmp_path, monkeypatch):
    copy = CodeEncoder.named(shutil.copytree(encoder, "copy"))
    tiny_encoder(tmp_path / "copy", seed=1)
    with pytest.raises(InputError, match="has other weights"):
        copy.embed(Words.of("alpha"))
    monkeypatch.setenv("GAZELOAD_ENCODER", str(encoder))
    assert copy.embed(Words.of("alpha")).shape == (1, 24)


def test_a_hub_name_is_found_among_the_downloaded_models(encoder, tmp_path, monkeypatch):
    repository = tmp_path / "hub/models--lab--tiny"
    commit = "0" * 40
    shutil.copytree(encoder, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    fingerprint = CodeEncoder.named(str(encoder)).fingerprint
    assert CodeEncoder.named("lab/tiny") == CodeEncoder("lab/tiny", fingerprint)


@pytest.mark.parametrize(
    ("name", "message"),
    [("lab/absent", "'lab/absent' can't be loaded"), ("no/such/folder", "neither a Hugging Face name nor")],
)
def test_an_encoder_that_is_not_there(name, message):
    with pytest.raises(InputError, match=message):
        CodeEncoder.named(name)


@pytest.mark.parametrize("damaged", ["tokenizer", "weights", "config"])
def test_an_encoder_that_is_not_whole(encoder, damaged):
    folder = shutil.copytree(encoder, Path("copy"))
    if damaged == "tokenizer":
        for path in folder.iterdir():
            if path.name.startswith(("tok", "vocab", "merges")):
                path.unlink()
    elif damaged == "weights":
        (folder / "model.safetensors").write_bytes(b"cut")
    else:
        config = folder / "config.json"
        config.write_text(config.read_text().replace('"num_hidden_layers": 1', '"num_hidden_layers": 2'))
    with pytest.raises(InputError, match="can't be loaded"):
        embed(folder, "alpha")
