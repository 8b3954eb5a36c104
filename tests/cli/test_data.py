"""Streams, mixtures, chats, `inspect` and `prepare`, from the command line."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from harness import (
    BINARY,
    ROOT,
    SMALL,
    TINY_LLAMA,
    TOKENS,
    ingot,
    metrics,
    on_terminal,
    refusal,
    shared,
    weights,
)
from mock_hub import cut, status
from safetensors.numpy import load_file, save_file
from transformers import AutoModelForCausalLM

# Makes a few kilobytes behave as a large corpus does.
STREAM = ["data.stream=true", "data.window_bytes=1024", "data.shuffle_rows=20"]
END = 256


def write_rows(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def texts(count):
    return [{"text": f"document {index} " + "ab" * (index % 9)} for index in range(count)]


def chats(count):
    return [
        {
            "messages": [
                {"role": "user", "content": f"{index}?"},
                {"role": "assistant", "content": "yes " * (index % 4) + "no"},
            ]
        }
        for index in range(count)
    ]


def inspect(*keys, rows=3):
    lines = ingot("inspect", *keys, "--rows", rows, "--json").stdout.split("\n")
    return [json.loads(line) for line in lines[:-1]]


def counted(row):
    return [target for target in row["targets"] if target != -100]


@pytest.fixture
def template():
    Path("t.jinja").write_text(
        "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
    )
    return "data.chat_template=t.jinja"


def test_inspect_prints_the_rows_of_a_token_file():
    ids = np.load(TOKENS).tolist()
    rows = inspect(f"data.train={TOKENS}", "data.shuffle=false", "train.seq_len=4", rows=2)
    assert rows[1] == {
        "input_ids": ids[4:8],
        "targets": ids[5:9],
        "positions": [0, 1, 2, 3],
        "documents": [0, 0, 0, 0],
        "text": None,
    }


def test_inspect_marks_the_targets_and_escapes_control_characters(template):
    write_rows("a.jsonl", [{"q": "hi\x1b[2J", "a": " there "}])
    keys = ["data.train=a.jsonl", template, "data.prompt_field=q", "data.response_field=a"]
    assert "assistant: ⟦there<|endoftext|>⟧" in ingot("inspect", *keys).stdout
    shown = on_terminal("inspect", *keys)
    assert b"\x1b[32m" in shown
    assert b"\x1b[2J" not in shown


def test_training_takes_the_rows_that_inspect_shows_and_no_chat_sees_another(template):
    write_rows("chats.jsonl", chats(40))
    keys = [f"model.from={TINY_LLAMA}", "data.train=chats.jsonl", template, "train.seq_len=64"]
    keys += ["train.batch_size=6", "train.micro_batch=4", "train.steps=1", "train.precision=fp32"]
    model = AutoModelForCausalLM.from_pretrained(TINY_LLAMA)
    rows = inspect(*keys, rows=6)
    assert any(max(row["documents"]) > 0 for row in rows)
    total = 0.0
    for row in rows:
        ids, targets, documents = (
            torch.tensor(row[name]) for name in ("input_ids", "targets", "documents")
        )
        for document in range(documents.max() + 1):
            logits = model(ids[documents == document][None]).logits[0]
            total += torch.nn.functional.cross_entropy(
                logits, targets[documents == document], reduction="sum"
            ).item()
    ingot("train", *keys, "out=run")
    line = metrics("run")[-1]
    assert line["loss"] == pytest.approx(total / sum(len(counted(row)) for row in rows), rel=1e-5)
    lengths = [sum(document >= 0 for document in row["documents"]) for row in rows]
    assert line["padding/efficiency"] == pytest.approx(sum(lengths) / (6 * 64))
    assert line["padding/avg_length"] == pytest.approx(np.mean(lengths))
    assert line["padding/std_length"] == pytest.approx(np.std(lengths, ddof=1))


def test_a_chat_model_keeps_its_template_and_validates_as_eval_does(template):
    write_rows("chats.jsonl", chats(30))
    write_rows("valid.jsonl", [*chats(3), {"messages": [{"role": "user", "content": "alone"}]}])
    keys = ["data.train=chats.jsonl", "data.valid=valid.jsonl", template, *SMALL]
    ingot("train", *keys, "train.seq_len=64", "out=run")
    assert Path("run/model/chat_template.jinja").read_text() == Path("t.jinja").read_text()
    assert json.loads(Path("run/model/generation_config.json").read_text())["eos_token_id"] == END
    score = json.loads(ingot("eval", "run", "--data", "valid.jsonl", "train.precision=fp32").stdout)
    assert score["tokens"] == 3 + 7 + 11
    assert score["loss"] == metrics("run")[-1]["valid_loss"]
    assert score["bits_per_byte"] is None


def test_rows_are_long_enough_for_the_chats_unless_told_otherwise():
    long = [{"role": "user", "content": "?"}, {"role": "assistant", "content": "x" * 300}]
    write_rows("chats.jsonl", [*chats(2), {"messages": long}])
    assert "warning" not in ingot("plan", "data.train=chats.jsonl").stderr
    assert "truncated" in ingot("plan", "data.train=chats.jsonl", "train.seq_len=128").stderr


def test_untrained_role_tokens_draw_a_warning(template):
    write_rows("chats.jsonl", chats(10))
    shutil.copytree(TINY_LLAMA, "base")
    keys = ["train", "model.from=base", "data.train=chats.jsonl", template, "train.steps=1"]
    assert "untrained" not in ingot(*keys, "out=first").stderr
    tensors = load_file("base/model.safetensors")
    tensors["model.embed_tokens.weight"][END] = 0
    save_file(tensors, "base/model.safetensors")
    assert "<|endoftext|>, whose embeddings" in ingot(*keys, "out=second").stderr


def test_a_real_template_gives_one_bos_and_trains_the_eos_that_is_also_the_pad():
    write_rows("chats.jsonl", chats(1))
    keys = ["data.train=chats.jsonl", f"tokenizer={shared('data/tokenizers/tinyllama')}"]
    keys.append(f"data.chat_template={shared('data/chat-templates/mistral-v0.1.jinja')}")
    (row,) = inspect(*keys, rows=1)
    assert row["input_ids"].count(1) == 1
    assert counted(row)[-1] == 2


def test_a_mixed_stream_resumes_to_the_same_bits_without_its_cache(book, cache, template):
    write_rows("chats.jsonl", chats(60))
    rows = Path(write_rows("a.jsonl", texts(150))).read_bytes()
    Path("a.jsonl.gz").write_bytes(gzip.compress(rows))
    Path("run.yaml").write_text(f"""
data:
  train:
    - {{path: [book.txt, a.jsonl.gz], weight: 2}}
    - {{path: chats.jsonl, weight: 1}}
    - {{path: {TOKENS}, weight: 1}}
""")
    command = ["train", "run.yaml", template, *STREAM, *SMALL, "train.steps=80"]
    ingot(*command, "out=unbroken")
    ingot(*command, "out=run", "train.stop_at=33", status=75)
    shutil.rmtree(cache)
    os.utime(book, (0, 0))
    assert "other tokens" in refusal(*command, "out=run", "data.train.1.weight=5")
    ingot(*command, "out=run")
    assert weights("run") == weights("unbroken")
    last = metrics("run")[-1]
    tokens = [last[f"data/{index}/tokens"] for index in range(3)]
    assert tokens == pytest.approx([sum(tokens) * share for share in (0.5, 0.25, 0.25)], abs=32)
    assert last["data/1/epochs"] > 1
    assert last["valid_loss"] == metrics("unbroken")[-1]["valid_loss"]


def test_epochs_of_a_stream_are_counted_once(book):
    command = ["train", f"data.train={book}", "data.valid=null", "out=run", *STREAM, *SMALL]
    command += ["train.epochs=0.1", "train.batch_size=1"]
    assert "counting" in ingot(*command, "train.stop_at=2", status=75).stderr
    assert "counting" not in ingot(*command).stderr
    assert metrics("run")[-1]["step"] == np.ceil(0.1 * (book.stat().st_size // 32))


def test_a_bad_row_met_on_the_way_saves_the_run():
    write_rows("a.jsonl", texts(400))
    lines = Path("a.jsonl").read_text().splitlines()
    Path("a.jsonl").write_text("\n".join([*lines[:200], "{broken", *lines[200:]]))
    command = ["train", "data.train=a.jsonl", "data.shuffle=false", "out=run", *STREAM, *SMALL]
    command.append("train.steps=50")
    assert "a.jsonl:201" in refusal(*command)
    step = metrics("run")[-1]["step"]
    assert step > 20
    assert f"step-{step}" in ingot(*command, "data.skip_bad_rows=true").stderr
    assert metrics("run")[-1]["data/bad_rows"] == 1


@pytest.fixture
def remote_stream(hub):
    """A run that needs the last of three remote files only after some steps."""
    rows = Path(write_rows("a.jsonl", texts(150))).read_bytes()
    hub.push(
        "datasets",
        "acme/set",
        {f"{name}.jsonl": name.encode().join(rows.split(b"ab")) for name in "abc"},
    )
    keys = ["data.train=hf://datasets/acme/set", "data.shuffle=false", "out=run"]
    return ["train", *keys, *STREAM, *SMALL, "train.steps=60"]


def test_a_failed_download_saves_the_run_and_it_goes_on_later(hub, remote_stream):
    hub.fail("c.jsonl", *[status(503)] * 99)
    ingot(*remote_stream, "data.retry_seconds=0", status=1)
    step = metrics("run")[-1]["step"]
    assert step > 20
    hub.fail("c.jsonl")
    assert f"step-{step}" in ingot(*remote_stream).stderr
    ingot(*remote_stream, "out=unbroken")
    assert weights("run") == weights("unbroken")


def test_a_signal_ends_the_wait_for_a_download(hub, remote_stream):
    hub.cdn.fail("c.jsonl", *[cut(10, stalls=True)] * 9)
    with subprocess.Popen([BINARY, *remote_stream], stderr=subprocess.DEVNULL) as process:
        log = Path("run/metrics.jsonl")
        while not log.exists() or log.read_text().count("\n") < 20:
            assert process.poll() is None
            time.sleep(0.01)
        time.sleep(0.5)
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=10) == 75
    assert Path(f"run/checkpoints/step-{metrics('run')[-1]['step']}").exists()


def test_remote_token_files_stream_in_the_order_of_local_ones(hub):
    for name, first in (("1.npy", 0), ("2.npy", 100)):
        np.save(name, np.arange(first, first + 30, dtype=np.uint16))
    hub.push("datasets", "acme/ids", {path.name: path.read_bytes() for path in Path().iterdir()})
    keys = ["train.seq_len=8", "data.stream=true", "model.vocab_size=200"]
    remote = "data.train=hf://datasets/acme/ids/*.npy"
    local = inspect("data.train=*.npy", *keys, "data.shuffle=false", rows=8)
    assert inspect(remote, *keys, "data.shuffle=false", rows=8) == local
    assert sorted(map(str, inspect(remote, *keys, rows=6))) == sorted(map(str, local[:6]))


def test_tokenized_parquet_rows_count_what_their_mask_says():
    table = {"input_ids": [[5, 6, 7, 0], [1, 2, 3, 4]], "attention_mask": [[1, 1, 1, 0], [1] * 4]}
    pq.write_table(pa.table(table), "rows.parquet")
    rows = inspect("data.train=rows.parquet", "data.shuffle=false", "train.seq_len=3", rows=2)
    assert [row["targets"] for row in rows] == [[6, 7, -100], [2, 3, 4]]


def test_prepared_shards_train_as_their_files_do_and_bring_their_tokenizer(book):
    write_rows("a.jsonl", [{"body": row["text"]} for row in texts(50)])
    files = ["a.jsonl", "book.txt"]
    done = ingot("prepare", "--tokenizer", "bytes", "--out", "set/", "data.text_field=body", *files)
    assert "51 documents" in done.stderr
    keys = ["data.valid=null", *SMALL]
    ingot("train", "data.train=set", "out=shards", *keys)
    ingot("train", "data.train=[a.jsonl, book.txt]", "data.text_field=body", "out=files", *keys)
    assert weights("shards") == weights("files")
    assert Path("shards/model/tokenizer.json").exists()


def test_ids_past_16_bits_survive_the_cache_and_shards():
    tokenizer = shared("data/tokenizers/olmo2")
    write_rows("a.jsonl", texts(200))
    ingot("prepare", "--tokenizer", tokenizer, "--out", "set", "a.jsonl")
    keys = ["data.shuffle=false", "data.valid=null", f"tokenizer={tokenizer}"]
    rows = inspect("data.train=a.jsonl", *keys)
    assert 100257 in rows[0]["input_ids"]
    for source in ("set", "a.jsonl", "a.jsonl"):
        assert inspect(f"data.train={source}", *keys, *STREAM) == rows
    assert "another tokenizer" in refusal("plan", "data.train=set", "tokenizer=bytes")


def test_shards_of_format_1_still_read():
    sample = ROOT / "tests/formats/shards-1"
    (row,) = inspect(f"data.train={sample}", "tokenizer=bytes", "data.shuffle=false", rows=1)
    assert counted(row) == [*b"Hello.", END, *b"Paris.", END]


def test_a_folder_does_not_train_on_its_validation_file():
    Path("data").mkdir()
    np.save("data/train.npy", np.full(100, 1))
    np.save("data/val.npy", np.full(100, 2))
    data = ["data.train=data", "data.valid=data/val.npy", "train.seq_len=8"]
    done = ingot("inspect", *data, "--rows", 30, "--json")
    assert "leaves out" in done.stderr
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert {each for row in rows for each in row["input_ids"]} == {1}
