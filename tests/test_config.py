import pytest

from jaxsent import api
from jaxsent.config import loading
from jaxsent.config.schema import settings
from jaxsent.errors import UserError
from tests.helpers import ROOT, command


@pytest.mark.parametrize("name", loading.shipped())
def test_a_printed_config_reads_back_and_explains_every_key(name, tmp_path):
    config = api.resolve(name, {"engine.checkpoint_seconds": 1e-5, "data.text": ["a: b", "é"]})
    (path := tmp_path / "c.yaml").write_text(loading.to_yaml(config), "utf-8")
    assert api.resolve(path) == config
    assert all(len(entry.metadata["doc"]) > 15 for _, _, entry in settings(config))


def test_no_sweep_has_the_name_of_a_config():
    assert not set(loading.shipped()) & set(loading.shipped("sweeps"))


def test_a_file_builds_on_its_base_and_overrides_win(tmp_path):
    (tmp_path / "a.yaml").write_text("base: sample\nseed: 3\ntrain:\n  learning_rate: 3e-4\n")
    (tmp_path / "b.yaml").write_text("base: a.yaml\nseed: 4\nmodel.dim: 5\n")
    overrides = loading.parse(
        ["model.dim=7", "data.text=[title, body]", "data.label=007", "data.target=null"]
    )
    config = api.resolve(tmp_path / "b.yaml", overrides)
    assert (config.seed, config.train.learning_rate, config.model.dim) == (4, 3e-4, 7)
    assert (config.data.text, config.data.label) == (["title", "body"], "007")
    assert (config.data.name, config.data.target) == ("sample", None)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.lerning_rate=1", "Did you mean 'train.learning_rate'"),
        ("data.unlabeled=a.csv", "Did you mean 'data.unlabelled'"),
        ("batch_size=1", "Did you mean 'train.batch_size'"),
        ("method=hatnn", "Did you mean 'hatn'"),
        ("method=null", "There is no method"),
        ("seed=one", "seed cannot be 'one'"),
        ("seed=null", "seed cannot be None"),
        ("hatn.variant=pnet", "p_net"),
        ("train.batch_size=0", "at least 1"),
        ("hatn.dropout=1", "below 1"),
        ("train.learning_rate=nan", "finite"),
        ("data.fold=5", "below 5"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_mistakes_name_the_key(override, message):
    with pytest.raises(UserError, match=message):
        api.resolve("hatn", loading.parse([override]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [", "not valid YAML"),
        ("", "key: value"),
        ("base: c.yaml", "its own base"),
        ("data: {fold: 1}\ndata: {text: a}", "line 2 repeats the key 'data'"),
    ],
)
def test_bad_files_are_named(text, message, tmp_path):
    (path := tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        api.resolve(path)


def test_the_reference_page_is_what_the_code_says(capsys):
    page = (ROOT / "docs" / "config.md").read_text(encoding="utf-8")
    assert "| `data.stars` | `null` | `neutral`, `skip`" in page
    remedy = "Run `jaxsent configs --reference > docs/config.md`."
    assert command(capsys, "configs", "--reference").out == page, remedy
