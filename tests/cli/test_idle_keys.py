"""A key that has no effect is named in one warning, and a key that has one in none."""

import json
import re
import shlex
from pathlib import Path

import pytest
from harness import SMALL, TINY_LLAMA, TOKENS, ingot

CHAT = [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]


def idle_keys(*command):
    return sorted(re.findall(r"warning: (\S+) has no effect here", ingot(*command).stderr))


def assert_idle(command, idle):
    """Of all the settings, exactly those of `idle` draw a warning."""
    keys = [setting.partition("=")[0] for setting in idle.split()]
    assert idle_keys(*shlex.split(command), *idle.split()) == sorted(keys)


def write_rows(name, row, count=8):
    Path(name).write_text((json.dumps(row) + "\n") * count)


@pytest.mark.parametrize(
    ("active", "idle"),
    [
        (
            "model.sliding_window=8 model.layer_types=[sliding_attention] model.mup.base_width=8 "
            "optim.name=kron optim.kron.memory_save=all_diag optim.betas=[0,0.9] "
            "optim.weight_decay=0 optim.normalize_grad=true train.window.rate=0 train.steps=5",
            "model.max_window_layers=1 model.query_pre_attn_scalar=4 optim.kron.min_ndim=3 "
            "optim.cautious=true train.clip=2 train.window.yarn=true profile.every=9 "
            "log.tensor_stats=9 checkpoint.upload_timeout=5 parallel.reshard=false "
            "parallel.reduce=micro",
        ),
        (
            "model.max_window_layers=99 model.rope_scaling.rope_type=linear "
            "model.rope_scaling.factor=2 model.rope_scaling.rope_theta=50 optim.name=muon "
            "optim.adamw.eps=1e-5 "
            "'optim.groups=[{role: matrix, lr: 1}, {match: ., name: adamw, lr: 1}]'",
            "model.sliding_window=8 model.rope_local_base_freq=9 model.rope_scaling.beta_fast=3 "
            "model.rope_theta=7 optim.lr=0.5 optim.adamw.lr=0.5 optim.eps=1e-4",
        ),
        (
            f"model.from='{TINY_LLAMA}' data.train='{TOKENS}' train.seq_len=16 train.steps=50",
            "model.init_cutoff=2 model.initializer_range=0.5 data.shuffle_rows=9 "
            "data.window_bytes=2048 data.skip_bad_rows=true eval.every=2 eval.seq_len=8",
        ),
        ("train.only=[norm]", "optim.name=muon"),
    ],
)
def test_plan_names_exactly_the_idle_keys(active, idle):
    assert_idle(f"plan {active}", idle)


def test_a_runs_config_repeats_it_in_silence():
    groups = "optim.groups=[{role: matrix, lr: 0.01}, {match: ., name: adamw, lr: 0.01}]"
    run = [*SMALL, f"data.train={TOKENS}", "optim.name=muon", groups, "out=run"]
    assert idle_keys("train", *run) == []
    assert idle_keys("plan", "run/config.yaml") == []


def test_keys_for_another_machine_are_named():
    run = [*SMALL, f"data.train={TOKENS}", "out=run", "device=cpu", "train.precision=tf32"]
    keys = idle_keys("train", *run, "checkpoint.time_margin=5")
    assert keys == ["checkpoint.time_margin", "train.precision=tf32"]


@pytest.mark.parametrize(
    ("command", "idle"),
    [
        ("tokenize --tokenizer bytes book.txt", "data.text_field=body data.system=Hi"),
        ("prepare --tokenizer bytes --out shards book.txt", "data.loss_on=all"),
        ("tokenizer-train --vocab 260 --out new book.txt", "data.chat_template=book.txt"),
        (
            f"eval '{TINY_LLAMA}' --data book.txt tokenizer=bytes eval.max_words=9",
            "data.ignore_targets=[32]",
        ),
    ],
)
def test_other_commands_name_the_keys_that_their_data_leaves_idle(command, idle, book):
    assert_idle(command, idle)


def test_a_template_that_only_a_task_uses_is_not_idle(book):
    write_rows("sums.jsonl", {"question": "1 + 1?", "answer": "#### 2"})
    Path("chat.jinja").write_text("{% for m in messages %}{{ m.content }}{% endfor %}")
    task = "eval.tasks.gsm8k.path=sums.jsonl eval.tasks.gsm8k.shots=0"
    command = f"plan data.train=book.txt data.chat_template=chat.jinja {task}"
    assert_idle(command, "eval.tasks.gsm8k.examples=sums.jsonl")


def test_text_beside_a_chat_is_named_and_can_be_chosen():
    write_rows("both.jsonl", {"text": "plain words " * 9, "messages": CHAT})
    shown = ["inspect", "train.seq_len=128", "--rows", 1]
    done = ingot(*shown, "data.train=both.jsonl")
    assert 'field "text" is not read' in done.stderr
    assert "plain words" not in done.stdout
    for choice in (
        ["data.train=both.jsonl", "data.messages_field=null"],
        ["data.train=[{path: both.jsonl, text_field: text}]"],
    ):
        done = ingot(*shown, *choice)
        assert "plain words" in done.stdout
        assert "warning" not in done.stderr


@pytest.mark.parametrize(
    ("loss_on", "idle"), [("all", ["data.loss_on=assistant"]), ("assistant", [])]
)
def test_shards_say_if_they_cannot_train_on_answers_alone(loss_on, idle):
    write_rows("chats.jsonl", {"messages": CHAT})
    ingot("prepare", "--tokenizer=bytes", "--out=shards", "chats.jsonl", f"data.loss_on={loss_on}")
    assert idle_keys("plan", "data.train=shards") == idle


@pytest.mark.parametrize(
    ("command", "idle"),
    [
        ("log.report=false", "log.timeout=5 parallel.tensor_chunks=2"),
        ("log.timeout=5 parallel.tensor=2 parallel.tensor_chunks=2", ""),
        (
            f"model.from={TINY_LLAMA} parallel.tensor=2 lora.rank=2 lora.dropout=0.1",
            "parallel.tensor_chunks=2",
        ),
    ],
)
def test_a_timeout_needs_a_logger_and_chunks_need_a_tensor_group(command, idle):
    assert_idle(f"plan {command}", idle)
