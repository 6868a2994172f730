import gzip

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tokenizers

from jaxsent.data import vectors
from jaxsent.data.text import split
from jaxsent.data.vectors.table import principal_components
from jaxsent.encoders.lexicon import LexiconConfig, build_lexicon
from jaxsent.errors import UserError
from tests.helpers import python, reviews, write_csv

WORDS = ["the", "Good", "good", "Paris", "café", "rare"]
VALUES = np.arange(18, dtype=np.float32).reshape(6, 3) / 4
LINES = "".join(f"{w} {' '.join(map(str, v))}\n" for w, v in zip(WORDS, VALUES, strict=True))
BINARY = b"6 3\n" + b"".join(
    word.encode() + b" " + row.tobytes() + b"\n" for word, row in zip(WORDS, VALUES, strict=True)
)
FILES = {
    "glove.txt": (LINES + ". . . 1 2 3\n").encode(),
    "word2vec.txt": ("6 3\n" + LINES).replace("\n", "\r\n").encode(),
    "fasttext.vec": ("6 3\n" + LINES.replace("\n", " \n")).encode(),
    "word2vec.bin": BINARY,
    "word2vec.bin.gz": gzip.compress(BINARY),
}


@pytest.mark.parametrize("name", FILES)
def test_every_file_format_gives_the_same_vectors(name, tmp_path):
    (path := tmp_path / name).write_bytes(FILES[name])
    found = vectors.load(str(path), ["good", "paris", "café", "absent"], 300, extra=1)
    assert found.words == ["the", "good", "paris", "café"]
    np.testing.assert_array_equal(found.values, VALUES[[0, 2, 3, 4]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.bin", BINARY[:-9], "cut off at entry 6"),
        ("a.txt", b"good 1 2 3\nbad 1\n", "line 2 has fewer than 3"),
        ("a.txt", b"good one two\n", "cannot read"),
        ("a.txt", b"good 1 nan\n", "not finite"),
        ("a.txt", b"gut 1 2\n", "none of the words"),
        ("a.txt", b"", "first line"),
        ("a.bin", (793712314).to_bytes(4, "little"), r"give the \.vec file"),
    ],
)
def test_bad_vector_files_name_the_cause(name, content, message, tmp_path):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        vectors.load(str(path), ["good"], 300)


def test_a_missing_file_is_not_sought_on_the_hub():
    with pytest.raises(UserError, match="there is no file"):
        vectors.load("vectors/glove.txt", ["good"], 300)


def test_an_unreachable_hub_is_one_message(tmp_path):
    write_csv(tmp_path / "a.csv", ["text", "label"], *zip(*reviews(count=20), strict=True))
    words = "-m", "jaxsent.train", "data.train=a.csv"
    code, _, err = python(*words, cwd=tmp_path, env={"HF_HOME": str(tmp_path / "hub")})
    assert code == 2
    assert "model.vectors=null" in err.splitlines()[-1]
    assert not list((tmp_path / "runs").iterdir())


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_an_encoder_gives_a_word_the_direction_of_its_pieces(dtype, tmp_path):
    entries = ["[UNK]", "good", "##ness", "fine"]
    model = tokenizers.models.WordPiece({e: i for i, e in enumerate(entries)}, unk_token="[UNK]")
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.enable_padding(length=8)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    table = np.random.default_rng(0).normal(size=(4, 6)).astype(dtype)
    tensors = {"bert.embeddings.word_embeddings.weight": table}
    safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")

    found = vectors.load(str(tmp_path), ["goodness"], 300, extra=10)
    assert found.words == ["goodness", "good", "fine"]
    centred = table.astype(np.float32) - table.astype(np.float32).mean(axis=0)
    assert np.corrcoef(found.values[0], centred[1] + centred[2])[0, 1] == pytest.approx(1)


def test_reduction_keeps_the_geometry_of_flat_data():
    rng = np.random.default_rng(0)
    wide = (rng.normal(size=(50, 3)) @ rng.normal(size=(3, 12))).astype(np.float32)
    narrow = principal_components(wide, 3)
    ratios = np.linalg.norm(narrow[1:] - narrow[0], axis=1) / np.linalg.norm(
        wide[1:] - wide[0], axis=1
    )
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-3)


def test_a_lexicon_mixes_pretrained_and_random_rows(tmp_path):
    (path := tmp_path / "glove.txt").write_bytes(FILES["glove.txt"])
    config = LexiconConfig(vectors=str(path), extra_words=1)
    lexicon = build_lexicon(config, split(["Good pan, pan once"]), seed=0)
    assert lexicon.tokenizer.entries == ["", "", "pan", "the", "good"]
    np.testing.assert_array_equal(lexicon.table[3:], VALUES[[0, 2]])
    assert not lexicon.table[:2].any()
    assert 0 < np.abs(lexicon.table[2]).max() <= 0.25
