"""Keys that change a model which a run, a source or a checkpoint has already described."""

import json
import shutil
from pathlib import Path

import pytest
from harness import TINY_LLAMA, ingot, metrics, refusal
from models import ON_TOKENS, config_of, edit_config, model_keys, scores

SIZE = model_keys(hidden_size=32, num_attention_heads=4)
LOOP = [*SIZE, *model_keys(arch="recurrent", prelude_layers=1, core_layers=1, coda_layers=1)]


def train(*settings, out="run"):
    return ingot("train", f"out={out}", *ON_TOKENS, "train.steps=1", *settings)


def planned(*settings):
    return json.loads(ingot("plan", "--json", *settings).stdout)


def test_a_curriculum_goes_on_in_a_longer_branch():
    keys = [*LOOP, "recurrence.mean=8", "recurrence.warmup=0.75"]
    train(*keys, "train.steps=4")
    assert metrics("run", "mean_recurrence") == [1, 3, 6, 8]
    train(*keys, "train.steps=6", "checkpoint.from=run", "checkpoint.reset=[schedule]", out="on")
    assert metrics("on", "mean_recurrence") == [8, 8]


def test_a_branch_names_what_it_drops_of_the_function():
    train(*SIZE, "model.clip_qkv=2", "train.window.start=4")
    said = train(*SIZE, "train.steps=2", "checkpoint.from=run", out="on").stderr
    assert "model.clip_qkv was 2.0 and is now null" in said
    assert "train.window was" in said


def test_what_follows_from_the_sizes_follows_new_ones():
    train(*LOOP, "model.block=sandwich", "recurrence.mean=1")
    before = planned("run/config.yaml")["parameters"]
    assert planned("run/config.yaml", "model.core_layers=2")["parameters"] > before
    train("model.config=run", "model.hidden_size=64", out="wide")
    fields = config_of("wide/model")
    assert fields["init_values"]["embed_scale"] == 8
    assert fields["state_std"] == pytest.approx((2 / 5) ** 0.5)


def test_the_authors_code_is_named_only_for_a_model_that_it_computes():
    train(*LOOP, "recurrence.mean=1")
    for name in ("raven_config_minimal.py", "raven_modeling_minimal.py"):
        Path("run/model", name).write_text("")
    for out, keys, module in [
        ("same", ["model.from=run"], "raven_config_minimal"),
        ("quiet", ["model.from=run", "recurrence.state_std=0"], "modeling_recurrent"),
        ("other", ["model.config=run", "model.block=sandwich"], "modeling_recurrent"),
    ]:
        train(*keys, out=out)
        assert config_of(f"{out}/model")["auto_map"]["AutoConfig"] == f"{module}.RavenConfig"
    assert config_of("other/model")["qk_bias"]
    loss = scores("other", length=32)["loss"]
    edit_config("other/model", norm_position="before")  # as save_pretrained leaves it
    assert scores("other", length=32)["loss"] == loss


def test_an_option_in_a_plain_config_is_applied_aloud():
    shutil.copytree(TINY_LLAMA, "source")
    edit_config("source", clip_qkv=0.1)
    assert "ingot applies clip_qkv" in train("model.from=source").stderr
    assert config_of("run/model")["model_type"] == "exoformer"


def test_an_adapter_names_a_folder_that_holds_its_base():
    train(*SIZE)
    train("model.from=run", "lora.rank=2", out="tuned")
    base = json.loads(Path("tuned/adapter/adapter_config.json").read_text())
    assert Path(base["base_model_name_or_path"]).samefile("run/model")


def test_a_path_is_mixed_once():
    assert "twice" in refusal("plan", "model.arch=exoformer", "model.anchor_mix=[q,q]")


@pytest.mark.parametrize(
    ("arch", "idle"),
    [
        ("llama", "model.anchor_dynamic_size=4 model.embedding_mix_init=0.1"),
        ("gpt2", "model.rope_theta=5 model.max_window_layers=1 train.window.yarn_beta=3"),
        ("recurrent", "model.initializer_range=0.5 recurrence.warmup_shape=cosine"),
    ],
)
def test_a_key_without_effect_is_named(arch, idle):
    assert "no effect" not in ingot("plan", f"model.arch={arch}").stderr
    said = ingot("plan", f"model.arch={arch}", *idle.split()).stderr
    for setting in idle.split():
        assert f"{setting.split('=')[0]} has no effect" in said
