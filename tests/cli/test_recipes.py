"""The run files that are built in, the data that ships with them, and plans that open no input."""

import json
import math
import re
import shlex
from pathlib import Path

import pytest
from harness import ROOT, SMALL, TINY_LLAMA, ingot, metrics, refusal

FILES = {path.stem: path for path in ROOT.glob("recipes/**/*.yaml")}

# Those of the published models. Gemma 3's are without its 64 ids for images.
SIZES = {
    "deepseek-16b": 15_706_484_224,
    "deepseek-236b": 235_741_434_880,
    "deepseek-671b": 671_026_404_352,
    "gemma3-270m": 268_098_176,
    "gemma3-1b": 999_885_952,
    "gemma3-4b": 3_880_099_328,
    "gemma3-12b": 11_765_788_416,
    "gemma3-27b": 27_009_002_240,
    "glm4-106b": 106_852_245_504,
    "llama2-7b": 6_738_415_616,
    "llama2-13b": 13_015_864_320,
    "llama2-70b": 68_976_648_192,
    "llama3-1b": 1_235_814_400,
    "llama3-3b": 3_212_749_824,
    "llama3-8b": 8_030_261_248,
    "llama3-70b": 70_553_706_496,
    "mistral-7b": 7_241_732_096,
    "normformer-125m": 125_141_184,
    "normformer-350m": 346_205_120,
}

# The steps, rows and row length, and each optimizer with its rate and the decays that it applies.
RETROFIT = (50_000, 1024, 1024, {("muon", 1e-3, 1e-4), ("adamw", 5e-5, 1e-4)})
EXOFORMER = (38_147, 128, 2048, {("muon", 0.01, 0.1), ("adamw", 3e-3, 0)})
KRON = {("kron", 1e-3, 0.1), ("kron", 1e-3, 0)}
ARMS = [f"exoformer-{arm}" for arm in ("baseline", "gated", "resformer", "nuresformer", "static")]
FULL = {
    "retrofit-full": RETROFIT,
    "retrofit-baseline-full": RETROFIT,
    "pretrain-full": (1000, 16, 8192, {("muon", 0.02, 0.01), ("adamw", 3e-4, 0)}),
    "chat-full": (1000, 16, 8192, {("muon", 2e-3, 0.01), ("adamw", 3e-5, 0)}),
    "adapt-full": (7680, 256, 4096, {("adamw", 4e-5, 0.05), ("adamw", 4e-5, 0)}),
    "adapt-hindsight-full": (7680, 256, 4096, {("adamw", 3e-5, 0.05), ("adamw", 3e-5, 0)}),
    "adapt-arabic-embeddings-full": (100, 256, 4096, {("adamw", 4e-4, 0.05)}),
    "exoformer-full": EXOFORMER,
    **{f"{arm}-full": EXOFORMER for arm in ARMS},
    "optimizers-full": (10_000, 512, 2048, KRON),
    "optimizers-long-full": (100_000, 512, 2048, KRON),
    "optimizers-350m-full": (250_000, 512, 2048, KRON),
}

# Each runs the commands at the head of its file.
GUIDED = ["adapt", "chat", "exoformer", "optimizers", "pretrain", "retrofit", "shakespeare"]
BRIEF = ["train.steps=10", "train.batch_size=1", "eval.every=0", "log.peak_flops=1e9"]


def run_briefly(*words):
    scored = ["eval.rows=1"] if "chat" in words else ["eval.max_documents=1", "eval.max_words=9"]
    more = {
        "train": [*BRIEF, *scored],
        "sweep": [*BRIEF, *scored],
        "generate": ["--max-tokens", 4],
        "swap-tokenizer": ["focus.epochs=1", "focus.dim=8"],
    }
    assert "no effect" not in ingot(*words, *more.get(words[0], [])).stderr


def planned(*arguments):
    return json.loads(ingot("plan", *arguments, "--json").stdout)


def test_the_program_has_every_file_and_these_tests_know_every_name():
    names = ingot("recipes", "--names").stdout.split()
    assert sorted(names) == sorted(FILES)
    assert set(names) == {*SIZES, *FULL, *GUIDED, *ARMS, "parent"}
    recipes, sizes = ingot("recipes").stdout.split("MODEL SIZES:")
    assert set(re.findall(r"(?m)^  (\S+) +\S", sizes)) == set(SIZES)
    assert set(re.findall(r"(?m)^  (\S+) +\S", recipes)) == set(names) - set(SIZES)


@pytest.mark.parametrize("name", SIZES)
def test_a_size_has_the_parameters_of_its_model(name):
    assert re.search(rf"(?m)^total +{SIZES[name]}$", ingot("plan", name).stdout)


@pytest.mark.parametrize("name", FULL)
def test_a_full_recipe_plans_with_no_request_and_no_warning(name, hub, cache):
    done = ingot("plan", name, "--json", "--device-memory", "1000GB")
    assert done.stderr == ""
    assert not hub.requests
    assert not [*cache.iterdir(), *Path().iterdir()]
    plan = json.loads(done.stdout)
    train = plan["config"]["train"]
    trained = [tensor for tensor in plan["tensors"] if tensor["optimizer"]]
    updates = {(tensor["optimizer"], tensor["lr"], tensor["weight_decay"]) for tensor in trained}
    assert (plan["steps"], train["batch_size"], train["seq_len"], updates) == FULL[name]
    assert not plan["opened_inputs"]


def test_exoformer_has_the_published_parameters_at_the_authors_vocabulary():
    assert planned("exoformer-full", "model.vocab_size=57601")["parameters"] == 1_018_150_016


@pytest.mark.parametrize("name", GUIDED)
def test_the_commands_of_a_small_recipe_work_in_their_order(name, book):
    book.rename("tinyshakespeare.txt")
    head = re.sub(r"\\\n#", "", FILES[name].read_text())
    for line in re.findall(r"(?m)^#   ingot (.*)", head):
        first_two_values = re.sub(r"(--vary \S+?,\w+)\S*", r"\1", line)
        run_briefly(*shlex.split(first_two_values.replace("seed=0,1", "seed=0")))
    runs = [path.parent for path in Path("runs").rglob("metrics.jsonl")]
    assert runs
    for run in runs:
        assert metrics(run)[-1]["step"] == 10
        assert math.isfinite(metrics(run)[-1]["loss"])


@pytest.mark.parametrize("name", ["adapt", "chat", "retrofit", *ARMS[1:]])
def test_a_small_recipe_trains_by_its_name_alone(name):
    run_briefly("train", name)
    assert math.isfinite(metrics(f"runs/{name}")[-1]["valid_loss"])


@pytest.mark.parametrize("name", ["exoformer", "exoformer-full"])
def test_another_optimizer_takes_all_of_a_recipes_tensors(name):
    tensors = planned(name, "optim.name=kron")["tensors"]
    assert {tensor["optimizer"] for tensor in tensors} == {"kron"}


def test_a_printed_recipe_is_the_same_run_and_a_file_wins_over_the_name():
    Path("exoformer-gated-full").mkdir()
    printed = ingot("recipes", "exoformer-gated-full").stdout
    Path("llama3-8b").write_text(printed)
    assert planned("llama3-8b") == planned("exoformer-gated-full")


def test_a_wrong_name_is_refused_with_the_nearest():
    assert "did you mean retrofit-full?" in refusal("recipes", "retrofit-ful")
    assert "too many" in refusal("recipes", "chat", "adapt")
    assert "builtin:docs" in refusal("plan", "data.train=builtin:doc")


def test_a_run_on_built_in_data_resumes_from_its_own_config():
    keys = ["data.train=builtin:docs", "data.valid=null", *SMALL, "train.stop_at=3"]
    ingot("train", *keys, status=75)
    assert "Resuming" in ingot("train", "runs/docs/config.yaml", "train.stop_at=null").stderr


def test_only_a_plan_takes_the_source_on_trust():
    assert "looped: no such model folder" in refusal("train", "retrofit-full")
    assert "swapped: no such model folder" in refusal("plan", "adapt-full", "plan.open_inputs=true")
    assert "other: no such model folder" in refusal("plan", "adapt-full", "model.from=other")
    assert not Path("runs").exists()
    assert planned("adapt-full", "lora.rank=8")["parameters"] > 7e9
    Path("swapped").symlink_to(TINY_LLAMA)
    assert planned("adapt-full")["parameters"] < 1e6


def test_a_plan_that_opens_nothing_needs_the_sizes_that_inputs_would_give():
    keys = [*SMALL, "data.train=absent.txt", "plan.open_inputs=false"]
    assert "model.vocab_size: it would follow from the inputs" in refusal("plan", *keys)
    assert "did you mean plan.source.hidden_size?" in refusal("plan", "plan.source={hiden_size: 8}")


def test_a_plan_says_how_each_weight_is_kept():
    keys = ["model.num_experts=4", "parallel={shard: 4, tensor: 2, expert: 2}"]
    tensors = planned(*keys, "train.precision=bf16")["tensors"]
    fields = ("type", "shards", "split_axis", "expert_member")
    kept = {tensor["name"]: [tensor[field] for field in fields] for tensor in tensors}
    assert kept["model.norm.weight"] == ["bf16", 4, None, None]
    assert kept["model.layers.0.self_attn.q_proj.weight"] == ["bf16", 4, 0, None]
    assert kept["model.layers.0.mlp.experts.3.down_proj.weight"] == ["bf16", 2, 1, 1]
