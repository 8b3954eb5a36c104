"""examples/extension and tests/extension, built against an installed ingot that has been moved."""

import resource
import shutil
from pathlib import Path

import harness
import pytest
import torch
import yaml
from harness import ROOT, SMALL, TINY_LLAMA, ingot, metrics, refusal
from installation import configure, install_and_move, run_tool
from models import (
    IDS,
    ON_TOKENS,
    assert_equal_greedy_text,
    assert_equal_step,
    config_of,
    load,
    random_model,
    scores,
    tensors_of,
    their_loss,
)
from ranks import assert_same_run, write_uneven_chats
from transformers.models.mistral import modeling_mistral

EXAMPLE = ROOT / "examples/extension"
STOCK = harness.BINARY
ALIBI = ["model.score_change=alibi", "model.alibi.max_bias=3"]


def processor_seconds():
    """Of finished child processes. Unlike the clock, it does not count other work's turns."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The example; the same after an edit that makes it the probe; and what that rebuild took."""
    folder = tmp_path_factory.mktemp("extension")
    project = shutil.copytree(EXAMPLE, folder / "project", ignore=shutil.ignore_patterns("build"))
    configure(project, install_and_move(folder))
    run_tool("cmake", "--build", project / "build")
    example = shutil.copy(project / "build/my-ingot", folder / "example")
    shutil.copyfile(ROOT / "tests/extension/probe.cpp", project / "main.cpp")
    start = processor_seconds()
    run_tool("cmake", "--build", project / "build")
    return example, project / "build/my-ingot", processor_seconds() - start


@pytest.fixture
def example(programs, monkeypatch):
    monkeypatch.setattr(harness, "BINARY", programs[0])


@pytest.fixture
def probe(programs, monkeypatch):
    monkeypatch.setattr(harness, "BINARY", programs[1])


def test_the_example_has_under_a_hundred_lines():
    files = [path for path in EXAMPLE.iterdir() if path.is_file()]
    assert 0 < sum(len(path.read_text().splitlines()) for path in files) < 100


def test_from_an_edit_to_the_first_step_takes_under_a_minute(programs, probe):
    start = processor_seconds()
    ingot("train", *ON_TOKENS, *SMALL, "train.steps=1", "optim.name=whole", "out=run")
    assert programs[2] + processor_seconds() - start < 60


def alibi_model(monkeypatch):
    """Grouped heads and a window, with ALiBi added to the attention of transformers."""
    plain = modeling_mistral.eager_attention_forward

    def with_alibi(module, query, key, value, attention_mask, **options):
        columns = torch.arange(key.shape[2])
        slopes = 2 ** (-3 * torch.arange(1, 5) / 4)
        bias = slopes[:, None, None] * (columns - columns[:, None])
        return plain(module, query, key, value, attention_mask + bias, **options)

    monkeypatch.setattr(modeling_mistral, "eager_attention_forward", with_alibi)
    model = random_model("mistral", sliding_window=12, max_position_embeddings=512)
    model.set_attn_implementation("eager")
    model.save_pretrained("source")
    return model


def test_a_score_change_trains_scores_and_generates_as_in_pytorch(example, monkeypatch):
    model = alibi_model(monkeypatch)
    assert_equal_greedy_text("source", model, *ALIBI)
    # More queries than one chunk takes.
    expected = their_loss(model, 2, 300).item()
    assert scores("source", *ALIBI, length=300)["loss"] == pytest.approx(expected, rel=1e-5)
    assert_equal_step("source", model, *ALIBI)


def test_a_saved_model_has_its_change_and_no_other_reader_takes_it(example, monkeypatch):
    model = alibi_model(monkeypatch)
    run = [*ON_TOKENS, "train.steps=2", "optim.lr=0"]
    first = ["train", "model.from=source", *run, "out=run"]
    assert "only this program" in ingot(*first, *ALIBI, "train.stop_at=1", status=75).stderr
    assert "max_bias was 3.0 and is now 8.0" in refusal(*first, ALIBI[0])
    with monkeypatch.context() as patch:
        patch.setattr(harness, "BINARY", STOCK)
        assert 'model.score_change was "alibi"' in refusal(*first)
    ingot("train", "run/config.yaml", "train.stop_at=null")
    assert config_of("run/model")["score_change"] == {"max_bias": 3}
    assert scores("run")["loss"] == pytest.approx(their_loss(model, 2, 200).item(), rel=1e-5)
    with pytest.raises(ValueError, match=r"mistral\+alibi"):
        load("run/model")

    ingot("train", "model.from=run", *run, "model.score_change=null", "out=plain")
    assert "score_change" not in config_of("plain/model")
    assert type(load("plain/model")) is type(model)
    assert "adapter cannot hold" in refusal(
        "plan", "model.from=source", *run, *ALIBI, "lora.rank=2"
    )

    monkeypatch.setattr(harness, "BINARY", STOCK)
    assert '"alibi", which this program lacks' in refusal("generate", "run", "--prompt", "a")
    assert '"alibi", which this program lacks' in refusal("plan", *run, ALIBI[0])


def test_an_optimizer_follows_groups_and_the_schedule_as_in_pytorch(example):
    group = "optim.groups=[{match: mlp, lr: 0.002, lion: {beta1: 0.5}}]"
    keys = ["optim.name=lion", "optim.lr=0.001", "optim.lion.beta2=0.8", group, "schedule.warmup=2"]
    ingot("train", f"model.from={TINY_LLAMA}", *ON_TOKENS, *keys, "train.steps=3", "out=run")
    model = load(TINY_LLAMA)
    momenta = {name: torch.zeros_like(weight) for name, weight in model.named_parameters()}
    for step, factor in enumerate([0.5, 1, 1]):
        ids = IDS[step * 128 : step * 128 + 129]
        logits = model(ids[:-1].view(4, 32)).logits
        model.zero_grad()
        torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[1:]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        for name, weight in model.named_parameters():
            rate, beta1 = (0.002, 0.5) if "mlp" in name else (0.001, 0.9)
            direction = (beta1 * momenta[name] + (1 - beta1) * weight.grad).sign()
            weight.data -= factor * rate * (direction + 0.5 * (weight.dim() > 1) * weight.data)
            momenta[name] = 0.8 * momenta[name] + 0.2 * weight.grad
    trained = tensors_of("run/model")
    for name, weight in model.named_parameters():
        # Rounding may flip the sign of a blend that is next to zero.
        assert ((trained[name] - weight).abs() > 1e-6).float().mean() < 1e-3, name


def test_both_work_on_shards_and_split_heads_and_across_a_resume(example):
    keys = [*ON_TOKENS, *SMALL, *ALIBI, "optim.name=lion", "model.num_attention_heads=4"]
    keys += ["model.initializer_range=0.2", "threads=1"]
    ingot("train", *keys, "out=one")
    ingot("train", *keys, "out=two", "--ranks", 2, "parallel.shard=2", "train.stop_at=6", status=75)
    ingot("train", *keys, "out=two", "--ranks", 2, "parallel.tensor=2")
    for key in ("loss", "grad_norm"):
        assert metrics("two", key) == pytest.approx(metrics("one", key), rel=2e-5)


def test_added_keys_have_help_limits_suggestions_and_warnings(example):
    assert "optim.lion.beta2=0.99\n      Decay of the momentum." in ingot("train", "--help").stdout
    assert "below 1" in refusal("plan", "optim.lion.beta1=1")
    assert "did you mean model.alibi.max_bias?" in refusal(
        "generate", "x", "model.alibi.max_bais=1"
    )
    log = ingot("plan", *ON_TOKENS, *SMALL, ALIBI[1], "optim.lion.beta1=0.5").stderr
    assert "model.alibi.max_bias has no effect" in log
    assert "optim.lion.beta1 has no effect" in log


def test_a_sweep_varies_added_keys(example):
    keys = [*ON_TOKENS, *SMALL, f"data.valid={harness.TOKENS}", "eval.rows=1", ALIBI[0]]
    varied = ["--vary", "model.alibi.max_bias=1,8", "--vary", "optim.lion.beta1=0.5"]
    ingot("sweep", *keys, "optim.name=lion", *varied, "--out", "sweep")
    losses = {}
    for path in Path("sweep").rglob("config.yaml"):
        config = yaml.safe_load(path.read_text())
        assert config["optim"]["lion"]["beta1"] == 0.5
        losses[config["model"]["alibi"]["max_bias"]] = metrics(path.parent, "valid_loss")[-1]
    assert losses[1] != losses[8]


def test_whole_tensors_and_the_places_of_packed_chats_give_what_ingot_does(probe):
    write_uneven_chats("chats.jsonl")
    keys = ["data.train=chats.jsonl", *SMALL, "train.seq_len=128", "model.initializer_range=0.2"]
    keys += ["model.num_attention_heads=4", "model.num_key_value_heads=2", "optim.lr=0.003"]
    ingot("train", *keys, "model.attn_logit_softcapping=2", "out=own")
    keys += ["model.score_change=cap", "model.cap.limit=2", "optim.name=whole", "out=added"]
    ingot("train", *keys, "--ranks", 2, "parallel.shard=2", "train.stop_at=6", status=75)
    ingot("train", *keys)
    assert_same_run("added", "own")
    asked = ["--prompt", "qq", "--max-tokens", 30, "train.precision=fp32"]
    assert ingot("generate", "added", *asked).stdout == ingot("generate", "own", *asked).stdout


def test_a_change_may_ignore_the_scores_of_one_layer(probe):
    keys = ["model.score_change=flat", "optim.name=matrices", "optim.weight_decay=0"]
    ingot("train", f"model.from={TINY_LLAMA}", *ON_TOKENS, *keys, "train.steps=1", "out=run")
    before, after = tensors_of(TINY_LLAMA), tensors_of("run/model")
    kept = {name for name in after if torch.equal(before[name].float(), after[name])}
    assert kept == {f"model.layers.0.self_attn.{path}_proj.weight" for path in "qk"}
    optim = yaml.safe_load(Path("run/config.yaml").read_text())["optim"]
    assert optim["lr"] == pytest.approx(2 * optim["adamw"]["lr"], rel=0.05)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("optimizer", "the optimizer muon is taken"),
        ("key", "the key model.hidden_size is taken"),
        ("name", '"My Change" cannot be a name'),
        ("default", "model.bad.limit: 0 is not a valid value"),
    ],
)
def test_a_faulty_declaration_is_refused_at_once(probe, monkeypatch, fault, message):
    monkeypatch.setenv("PROBE_FAULT", fault)
    assert message in refusal("--version")


@pytest.mark.parametrize(
    ("keys", "status", "message"),
    [
        ("optim.name=whole optim.whole.fault=name", 2, 'buffer "z" is taken'),
        ("optim.name=pieces", 2, "do not add the optimizer as elementwise"),
        ("optim.name=whole optim.whole.fault=state", 1, "asks for the state n,"),
        ("optim.name=whole optim.whole.fault=shape", 1, "in the gradient's shape"),
        ("model.score_change=cap model.cap.broken=true", 1, "in the shape of its input"),
    ],
)
def test_a_broken_contract_is_named(probe, keys, status, message):
    assert message in ingot("train", *ON_TOKENS, *SMALL, *keys.split(), status=status).stderr
