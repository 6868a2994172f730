"""The transformer against transformers' own, its batch layout, and its loader's refusals."""

import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from jaxsent.data import text
from jaxsent.data.batching import deal
from jaxsent.encoders.transformer import architecture, masking, pretrained, reading
from jaxsent.encoders.transformer.network import Dropout, Transformer, classify
from jaxsent.encoders.transformer.pieces import SLOTS, pack
from jaxsent.engine import feeding
from jaxsent.errors import UserError
from jaxsent.methods.domain.classify import hub
from jaxsent.nn.attention import attend
from tests import tiny_models
from tests.helpers import assert_close, reviews

TEXTS = [*reviews("gadgets", 5)[0], "Bad.", "It says [SEP] and <s> here."]
PUBLISHED = {
    "bert": "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
    "modernbert": "answerdotai/ModernBERT-base",
}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return pretrained.load(str(tiny_models.write_model(tmp_path_factory.mktemp("hub") / "model")))


def laid_out(pieces, lanes, width, spare=0):
    packed = pieces.lay_out(np.arange(len(pieces.lengths)), lanes, width)
    return jax.device_put(feeding.stack([packed], (), {"tokens": len(lanes) * width + spare}))


def hidden_states(model, pieces, width):
    """Each text's, from one batch that has them packed and then each padded in a lane."""
    lanes = pack(pieces.lengths, width)[width]
    assert len(lanes) < len(pieces.lengths)
    batch = laid_out(pieces, lanes + [[row] for row in range(len(pieces.lengths))], width)
    apply = jax.jit(functools.partial(Transformer(model.architecture).apply, every_token=True))
    found = np.asarray(apply({"params": model.weights}, batch).tokens)
    row, real = batch.grid(batch.row), batch.grid(batch.slot) > 0
    return [np.split(found[real & (row == n)], 2) for n in range(len(pieces.lengths))]


def reference(model, pieces, field):
    import torch

    with torch.inference_mode():
        rows = np.split(pieces.ids, pieces.bounds[1:-1])
        return [model.eval()(torch.tensor(ids)[None].long())[field][0].numpy() for ids in rows]


@pytest.mark.parametrize("family", architecture.FAMILIES)
def test_every_family_matches_transformers_and_exports_to_it(family, tmp_path):
    transformers, torch = map(pytest.importorskip, ("transformers", "torch"))
    torch.manual_seed(0)
    tokenizer = tiny_models.tokenizer()
    keys = tiny_models.config_of(family, tokenizer.get_vocab_size())
    config = transformers.AutoConfig.for_model(**keys, num_labels=3)
    theirs, ours = {}, {}
    for head in ("SequenceClassification", "MaskedLM"):
        theirs[head] = getattr(transformers, f"AutoModelFor{head}").from_config(config)
        for tensor in theirs[head].parameters():
            tensor.data += 0.2 * torch.randn_like(tensor)  # Or biases and norms would hide faults.
        theirs[head].save_pretrained(tmp_path / head)
        tokenizer.save(str(tmp_path / head / "tokenizer.json"))
        ours[head] = pretrained.load(str(tmp_path / head))

    model = ours["MaskedLM"]
    pieces, network = model.split(TEXTS, 64), Transformer(model.architecture)
    states = hidden_states(model, pieces, 64)
    expected = reference(theirs["MaskedLM"].base_model, pieces, "last_hidden_state")
    assert_close(states, [[own, own] for own in expected], atol=1e-4, rtol=0)
    words = jax.jit(network.words)(model.weights, states[0][0])
    assert_close(words, reference(theirs["MaskedLM"], pieces, "logits")[0], atol=1e-4)

    labels, saved = hub.classifier(str(tmp_path / "SequenceClassification"))
    features = reading.pooled(network, saved.weights, pieces, np.arange(len(TEXTS)))
    expected = np.stack(reference(theirs["SequenceClassification"], pieces, "logits"))
    assert_close(classify(saved.weights, features), expected, atol=1e-4)

    (out := tmp_path / "exported").mkdir()
    for name, data in hub.export(saved, labels, "tiny", 64).items():
        (out / name).write_bytes(data)
    options = {"output_loading_info": True, "use_kernels": False}
    again, found = transformers.AutoModelForSequenceClassification.from_pretrained(out, **options)
    assert not any(found.values())
    batch = transformers.AutoTokenizer.from_pretrained(out)(
        TEXTS, padding=True, return_tensors="pt"
    )
    assert_close(again(**batch).logits.detach().numpy(), expected, atol=1e-4)


@pytest.mark.pods
@pytest.mark.online
@pytest.mark.parametrize("name", PUBLISHED.values(), ids=PUBLISHED)
def test_published_models_match_transformers(name):
    transformers = pytest.importorskip("transformers")
    model, texts = pretrained.load(name), [" ".join(TEXTS), *TEXTS[:6]]
    pieces, tokenizer = model.split(texts, 256), transformers.AutoTokenizer.from_pretrained(name)
    assert pieces.ids[pieces.bounds[1] :].tolist() == sum(tokenizer(texts[1:]).input_ids, [])  # noqa: RUF017
    theirs = transformers.AutoModel.from_pretrained(name, use_kernels=False)
    expected = [[own, own] for own in reference(theirs, pieces, "last_hidden_state")]
    found = hidden_states(model, pieces, 256)
    gaps = np.abs(np.concatenate(jax.tree.leaves(jax.tree.map(np.subtract, found, expected))))
    # At a few of ModernBERT's tokens, transformers' own two attention kernels differ by 3e-3.
    assert np.quantile(gaps, 0.99) < 1e-4
    assert gaps.max() < (2e-2 if model.architecture.modern else 1e-4)


def test_attention_is_jaxs_own():
    query, key, value = jax.random.normal(jax.random.key(0), (3, 2, 5, 2, 4))
    mask = jnp.broadcast_to(jnp.tri(5, dtype=bool), (2, 5, 5))
    expected = jax.nn.dot_product_attention(query, key, value, mask=mask[:, None])
    assert_close(attend(query, key, value, mask, "float32"), expected)


def test_gradients_ignore_the_layout_and_rematerialising_even_with_dropout(tiny):
    pieces, key = tiny.split(TEXTS, 64), jax.random.key(0)

    def gradients(batch, remat):
        network = Transformer(tiny.architecture, remat=remat)

        def loss(params):
            found = network.apply({"params": params}, batch, Dropout(key, 0.3), True)
            chosen = masking.choose(key, batch, jnp.arange(len(TEXTS)) != 1)
            total, count = masking.entropy(network, params, found.tokens, batch, chosen)
            return (found.pooled**2).sum() + total / count

        return jax.jit(jax.grad(loss))(tiny.weights)

    packed = gradients(laid_out(pieces, pack(pieces.lengths, 128)[128], 128), False)
    padded = gradients(laid_out(pieces, [[n] for n in range(len(TEXTS))], 64, spare=70), True)
    assert_close(packed, padded, atol=1e-4)
    assert np.abs(packed["word_head"]["bias"]).max() > 0


@given(st.lists(st.integers(2, 512), max_size=60), st.sampled_from([None, 512]))
def test_packing_places_every_text_once_and_overfills_no_lane(lengths, width):
    lengths = np.array(lengths, int)
    lanes = [(room, lane) for room, own in pack(lengths, width).items() for lane in own]
    assert sorted(row for _, lane in lanes for row in lane) == list(range(len(lengths)))
    assert all(lengths[lane].sum() <= room and 0 < len(lane) <= SLOTS for room, lane in lanes)


def test_a_long_text_keeps_its_head_and_tail_and_strange_ones_are_noted(tiny):
    texts = ["Great. " + "The room. " * 300 + "Awful.", "qzv xkk", "???", "ส่งช้ามาก", "A good room."]
    pieces = tiny.split(texts, 8)
    spelled = [texts[0][start:end] for start, end in pieces.offsets[:8]]
    assert spelled == ["", "Great", ".", "The", ".", "Awful", ".", ""]
    assert tiny.splitter.notes(pieces) == ["cut text", *["mostly unknown words"] * 3, ""]
    assert tiny.splitter.notes(tiny.split(["good \ud83d"], 8)) == [""]
    assert tiny.split(texts, 10**6).lengths[0] == tiny.architecture.positions


def test_a_mark_in_a_text_stays_text_and_a_hidden_word_hides_all_its_pieces(tiny):
    texts = ["The [SEP] room", "a qzv, bad"]
    corpus, pieces = text.split(texts), tiny.split(texts, 64)
    assert np.count_nonzero(pieces.ids == tiny.splitter.marks[1]) == 2
    hidden = pieces.hiding(texts, corpus.among(["qzv", "room"])[corpus.tokens]).hidden
    assert [*map(tiny.splitter.spelling, pieces.ids[hidden].tolist())] == [
        "room",
        "q",
        "##z",
        "##v",
    ]


def test_masking_takes_a_seventh_of_the_chosen_rows_and_no_marks(tiny):
    pieces = tiny.split(reviews("hotels", 40)[0], 64)
    batch = pieces.collate(np.arange(40), deal(np.arange(40), 40)[0], 64)
    batch = jax.device_put(feeding.stack([batch], (), feeding.sizes(batch)))
    chosen = np.asarray(masking.choose(jax.random.key(1), batch, jnp.arange(40) < 30))
    assert chosen.sum() / (pieces.lengths[:30] - 2).sum() == pytest.approx(1 / 7, abs=0.02)
    assert batch.row[chosen].max() < 30
    assert not np.isin(batch.ids[chosen], tiny.splitter.marks).any()


def test_an_early_checkpoint_with_a_word_list_and_half_precision_loads(tmp_path):
    folder = tiny_models.write_model(tmp_path / "model", "bert")
    expected = pretrained.load(str(folder))
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    early = {
        name.removeprefix("bert.").replace("Norm.weight", "Norm.gamma"): own.astype(np.float16)
        for name, own in tensors.items()
    }
    safetensors.numpy.save_file(early, folder / "model.safetensors")
    tiny_models.tokenizer().model.save(str(folder))
    (folder / "tokenizer.json").rename(folder / "unused.json")
    (folder / "tokenizer_config.json").write_text("{}")
    found = pretrained.load(str(folder))
    assert_close(found.weights, expected.weights, atol=1e-3, rtol=1e-3)

    assert found.split(TEXTS[:6], 64).ids.tolist() == expected.split(TEXTS[:6], 64).ids.tolist()


def without(name):
    def change(folder):
        tensors = safetensors.numpy.load_file(path := folder / "model.safetensors")
        safetensors.numpy.save_file({k: v for k, v in tensors.items() if name not in k}, path)

    return change


def config_with(**keys):
    def change(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | keys))

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (config_with(model_type="gpt2"), "of type 'gpt2', which jaxsent cannot run"),
        (config_with(auto_map={"AutoModel": "own.Model"}), "code of its own"),
        (config_with(activation="mish"), "the activation mish"),
        (config_with(dim=32), "do not have the sizes"),
        (without("layer.1.ffn.lin2.bias"), "lacks the tensor distilbert.transformer.layer.1.ffn"),
        (lambda own: (own / "model.safetensors").rename(own / "pytorch_model.bin"), "pickle"),
        (lambda own: (own / "model.safetensors").write_bytes(b"cut"), "is damaged"),
        (lambda own: (own / "tokenizer.json").write_bytes(b"{"), "tokenizer.json .* is damaged"),
        (lambda own: (own / "config.json").write_bytes(b"[1"), "config.json .* is damaged"),
    ],
)
def test_a_model_that_cannot_be_run_is_refused_by_name(change, message, tmp_path):
    change(folder := tiny_models.write_model(tmp_path / "mine"))
    with pytest.raises(UserError, match=message) as refusal:
        pretrained.load(str(folder))
    assert "mine" in str(refusal.value)
