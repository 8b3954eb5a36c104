"""Tasks are scored as a plain loop over transformers scores them, in `eval` and in a run."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import REFERENCE, SMALL, TINY_LLAMA, TOKENS, ingot, metrics, refusal, weights
from models import random_model
from transformers import AutoModelForCausalLM

HELLASWAG = REFERENCE / "cases/hellaswag/items.jsonl"
TINY = [TINY_LLAMA, "tokenizer=bytes", "train.precision=fp32"]
CHOICE = {"context": "The cat", "choices": ["sees", "fears"], "label": 0}
SUMS = [
    {"question": "One and two?", "answer": "1+2\n#### 3"},
    {"question": "A thousand?", "answer": "#### 1,000"},
    {"question": "Nine less five, if you please?", "answer": "9-5 is 4."},
    {"question": "Six?", "answer": "#### 7"},
]
# The third is right without the mark, and the last is wrong.
ASKED = [item | {"answer": n} for item, n in zip(SUMS, ["#### 3", 1000, "4.0", 6], strict=True)]


def write(name, items):
    Path(name).write_text("".join(json.dumps(item) + "\n" for item in items))
    return name


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def scored(*args):
    """The figures of the one task, and the details of its items."""
    printed = json.loads(ingot("eval", *args, "--details", "details.jsonl").stdout)
    (figures,) = printed["tasks"].values()
    return figures, read("details.jsonl")


@pytest.fixture(scope="module")
def tiny():
    return AutoModelForCausalLM.from_pretrained(TINY_LLAMA).eval()


@torch.no_grad()
def logprob(model, context, ending, window=128):
    """Both are lists of ids, or bytes."""
    ids = torch.tensor([*context, *ending][-window - 1 :])
    each = model(ids[None, :-1]).logits[0].log_softmax(-1).gather(1, ids[1:, None])
    return each[-len(ending) :].sum().item()


@torch.no_grad()
def greedy(model, prompt, count):
    ids = list(prompt)
    while len(ids) < len(prompt) + count:
        if (best := model(torch.tensor([ids])).logits[0, -1].argmax().item()) == 256:
            break
        ids.append(best)
    return bytes(ids[len(prompt) :]).decode(errors="replace")


@pytest.mark.parametrize("window", [128, 12])
def test_each_shape_of_item_is_scored_on_its_documented_text(tiny, window):
    named = {"text": ["red", "blue", "grün"], "label": ["1", "2", "3"]}
    shapes = [
        (CHOICE, "The cat", " ", 0),
        ({"query": "Go:\n", "choices": ["up", "upward", "up"], "gold": "1"}, "Go:", "\n", 1),
        ({"context": "Yes", "choices": [" sir", " no"], "label": 1.0}, "Yes", "", 1),
        ({"context": "", "choices": ["Now", "Never, not once"], "label": "Now"}, None, "", 0),
        ({"question": "2+2?", "choices": [3, 4], "answer": "B"}, "Question: 2+2?\nAnswer:", " ", 1),
        (
            {"context": "Sky.", "question": "Hue?", "choices": named, "answerKey": "2"},
            "Sky.\nQuestion: Hue?\nAnswer:",
            " ",
            1,
        ),
    ]
    write("items.jsonl", [item for item, *_ in shapes])
    figures, details = scored(*TINY, "--task", "quiz=items.jsonl", f"eval.seq_len={window}")

    right = []
    for (item, context, joint, label), detail in zip(shapes, details, strict=True):
        choices = [str(c) for c in (named["text"] if "answerKey" in item else item["choices"])]
        endings = [(joint + choice).encode() for choice in choices]
        known = [256] if context is None else context.encode()
        sums = np.array([logprob(tiny, known, ending, window) for ending in endings])
        means = sums / [min(len(ending), window) for ending in endings]
        picks = [means.argmax(), sums.argmax(), (sums / list(map(len, choices))).argmax()]
        assert detail["label"] == label
        assert detail["logprobs"] == pytest.approx(sums, rel=1e-5)
        assert [detail[name] for name in ("choice", "acc_choice", "acc_norm_choice")] == picks
        right.append([*(pick == label for pick in picks), -means[label], sums[label]])
    names = ["accuracy", "acc", "acc_norm", "answer_loss", "answer_logprob"]
    wanted = dict(zip(names, np.mean(right, axis=0), strict=True))
    assert figures == pytest.approx(wanted | {"items": len(shapes)}, rel=1e-5)


def test_solved_examples_go_before_each_question_over_many_passes(tiny):
    items = [CHOICE | {"context": f"{n} cats " * (1 + n % 7)} for n in range(150)]
    write("examples.jsonl", [CHOICE, CHOICE | {"label": 1}, CHOICE])
    keys = f"{{path: {write('items.jsonl', items)}, examples: examples.jsonl, shots: 2}}"
    _, details = scored(*TINY, f"eval.tasks.quiz={keys}")
    for item, detail in list(zip(items, details, strict=True))[::7]:
        context = f"The cat sees\n\nThe cat fears\n\n{item['context']}".strip().encode()
        wanted = [logprob(tiny, context, ending) for ending in (b" sees", b" fears")]
        assert detail["logprobs"] == pytest.approx(wanted, rel=1e-5)


def test_hellaswag_is_read_however_it_is_saved_and_in_any_order():
    items = read(HELLASWAG)
    lines = "\r\n\r\n".join(json.dumps(item, ensure_ascii=False) for item in items[::-1])
    Path("marked.jsonl").write_bytes(lines.encode("utf-8-sig"))
    Path("wide.txt").write_bytes(lines.encode("utf-16"))
    Path("list.json.gz").write_bytes(gzip.compress(json.dumps(items, indent=1).encode()))
    write("bare.jsonl", [{key: item[key] for key in ("ctx", "endings", "label")} for item in items])
    files = [HELLASWAG, "marked.jsonl", "wide.txt", "list.json.gz", "bare.jsonl"]
    flags = [f"--task=t{index}={file}" for index, file in enumerate(files)]
    printed = json.loads(ingot("eval", *TINY, *flags, "--data", TOKENS, "eval.rows=1").stdout)
    first, *others, bare = printed["tasks"].values()
    assert printed["tokens"] == 128
    assert others == [pytest.approx(first, rel=1e-6)] * 3
    assert bare == {name: first[name] for name in ("items", "accuracy", "answer_loss")}


@pytest.mark.parametrize("batch_size", [1, 3])
def test_answers_are_the_greedy_ones_in_any_batch(tiny, batch_size):
    items = [*ASKED, {"question": "Long? " * 30, "answer": 1}]
    write("examples.jsonl", SUMS[:1])
    keys = f"eval.tasks.gsm8k={{examples: examples.jsonl, max_tokens: 9, batch_size: {batch_size}}}"
    _, details = scored(*TINY, "--task", f"gsm8k={write('items.jsonl', items)}", keys)
    for item, detail in zip(items, details, strict=True):
        prompt = f"Question: One and two?\nAnswer: 1+2\n#### 3\n\nQuestion: {item['question']}"
        assert detail["text"] == greedy(tiny, f"{prompt}\nAnswer:".encode()[-120:], 9)


@pytest.mark.parametrize("chat", [False, True])
def test_a_model_that_has_learnt_its_answers_gets_them_right(chat):
    """A run and `eval` both ask in the form that the model is trained on."""
    if chat:
        keys = ["data.prompt_field=question", "data.response_field=answer", "train.seq_len=112"]
        write("train.jsonl", SUMS)
    else:
        keys = ["data.pack=false", "data.frame=eos", "train.seq_len=80"]
        texts = [f"Question: {s['question']}\nAnswer: {s['answer']}\n\nQuestion: 8" for s in SUMS]
        write("train.jsonl", [{"text": text} for text in texts])
    task = f"eval.tasks.sums={{path: {write('items.jsonl', ASKED)}, max_tokens: 25}}"
    keys += ["train.steps=150", "optim.lr=0.01", "data.valid=null", "eval.every=0", task]
    done = ingot("train", "data.train=train.jsonl", "out=run", *SMALL, *keys)
    assert f"sums: 4 GSM8K items as {'chats' if chat else 'plain text'}" in done.stderr

    figures, details = scored("run", task)
    assert [detail["text"].strip() for detail in details] == [item["answer"] for item in SUMS]
    assert [detail["number"] for detail in details] == ["3", "1000", "4", "7"]
    assert figures == {"items": 4, "accuracy": 0.75, "strict_accuracy": 0.5, "stopped": 1}
    assert metrics("run", "tasks")[-1] == {"sums": figures | {"best_accuracy": 0.75}}


def run_with_tasks(book, out, *keys, status=0):
    sums = f"{{path: {write('sums.jsonl', ASKED)}, max_tokens: 6, batch_size: 1}}"
    tasks = [f"eval.tasks={{hellaswag: {HELLASWAG}, sums: {sums}}}", "eval.train_rows=5"]
    plan = [*SMALL, "eval.seq_len=96", "eval.every=4", "eval.at_start=true", "optim.lr=0.02"]
    return ingot("train", f"data.train={book}", f"out={out}", *plan, *tasks, *keys, status=status)


def test_a_run_logs_its_tasks_and_trains_as_it_would_without(book):
    done = run_with_tasks(book, "run")
    assert "step 0: validation loss 5." in done.stderr
    assert re.search(r"step 4: hellaswag accuracy 0\.\d+, best 0\.", done.stderr)
    lines = [line for line in metrics("run") if "tasks" in line]
    assert [line["step"] for line in lines] == [0, 4, 8, 12]
    assert lines[-1]["train_eval_loss"] == pytest.approx(lines[-1]["valid_loss"], rel=0.15)
    last = lines[-1]["tasks"]["hellaswag"]
    assert last.pop("best_accuracy") == max(n["tasks"]["hellaswag"]["accuracy"] for n in lines)
    assert (
        last == scored("run", "--task", f"hellaswag={HELLASWAG}", *TINY[2:], "eval.seq_len=96")[0]
    )

    run_with_tasks(book, "plain", "eval.tasks=null", "eval.train_rows=0")
    assert metrics("plain", "tasks") == [None] * 13
    assert weights("plain") == weights("run")


def test_the_best_accuracy_outlasts_a_resume(book):
    run_with_tasks(book, "run", "train.stop_at=4", status=75)
    log = Path("run/metrics.jsonl")
    log.write_text(re.sub(r'"accuracy":[0-9.]+', '"accuracy":0.99', log.read_text()))
    run_with_tasks(book, "run", "eval.tasks.sums.items=3")
    last = metrics("run", "tasks")[-1]
    assert last["hellaswag"]["best_accuracy"] == 0.99
    assert last["sums"]["best_accuracy"] == 0, "other items have a best of their own"


def test_ranks_with_unequal_shares_of_the_items_get_the_figures_of_one(book):
    def figures(out, *keys):
        run_with_tasks(book, out, "train.steps=1", "data.valid=null", *keys)
        start = metrics(out)[0]
        return [start["train_eval_loss"], *start["tasks"].values()]

    alone = [pytest.approx(part, rel=1e-6) for part in figures("alone")]
    assert figures("sharded", "--ranks", 3, "parallel.shard=3") == alone
    # Here some ranks have no question to answer.
    assert figures("both", "--ranks", 6, "parallel.shard=3") == alone


def test_a_recurrent_model_is_scored_at_each_depth_as_at_that_one_alone(book):
    shape = "model={arch: recurrent, prelude_layers: 1, core_layers: 1, coda_layers: 1}"
    keys = [shape, "model.num_hidden_layers=auto", "recurrence.mean=2", "recurrence.eval=[1,4]"]
    run_with_tasks(book, "run", *keys, f"data.valid={book}", "eval.max_words=50", "train.steps=3")
    line = metrics("run")[-1]
    logged = line["by_recurrence"]
    assert line["valid_loss"] == logged["4"]["loss"] != logged["1"]["loss"]
    assert line["train_eval_loss"] == logged["4"]["train_eval_loss"]

    def printed(depths):
        flags = ["--data", book, "--task", f"hellaswag={HELLASWAG}", f"recurrence.eval={depths}"]
        keys = ["eval.max_words=50", "eval.seq_len=96", *TINY[2:]]
        return json.loads(ingot("eval", "run", *flags, *keys).stdout)

    both = printed("[4,1]")
    by_depth = both.pop("by_recurrence")
    assert both == by_depth["1"]
    assert printed(4) == by_depth["4"]
    for depth, figures in by_depth.items():
        assert figures["loss"] == logged[depth]["loss"]
        assert figures["tasks"]["hellaswag"] == logged[depth]["tasks"]["hellaswag"]


def test_a_window_past_a_table_of_positions_is_refused_at_once(book):
    random_model("gpt2").save_pretrained("gpt2")
    keys = ["tokenizer=bytes", "eval.seq_len=5000"]
    assert "table of positions" in refusal("eval", "gpt2", "--task", f"a={HELLASWAG}", *keys)
    run = ["model.from=gpt2", f"data.train={book}", "out=run"]
    assert "table of positions" in refusal("train", *run, *keys)
    assert not Path("run").exists()


def test_all_training_rows_have_the_loss_that_eval_gives():
    np.save("few.npy", np.load(TOKENS)[:700])
    keys = [f"model.from={TINY_LLAMA}", "data.train=few.npy", *SMALL[2:], "train.steps=2"]
    ingot("train", *keys, "out=all", "eval.train_rows=1000")
    ingot("train", *keys, "out=some", "eval.train_rows=3")
    printed = ingot("eval", "all", "--data", "few.npy", "eval.seq_len=32", *TINY[2:]).stdout
    loss = pytest.approx(json.loads(printed)["loss"], rel=1e-6)
    assert metrics("all", "train_eval_loss") == [None, loss]
    assert metrics("some", "train_eval_loss")[-1] != loss


@pytest.mark.parametrize(
    ("name", "second", "message"),
    [
        ("hellaswag", {"label": None}, "has no label"),
        ("hellaswag", {"label": ""}, 'the label "" names none of the 4'),
        ("hellaswag", {"label": 4}, "the label 4 names none"),
        ("hellaswag", {"endings": "one"}, "leaves no choice"),
        ("quiz", {"label": True}, "the label true names none"),
        ("quiz", {"choices": ["1", "0"], "label": "1"}, "may mean choice 1 or choice 0"),
        ("quiz", {"choices": ["a", None]}, "which is no text"),
        ("gsm8k", {"answer": "Many."}, "gives no number"),
    ],
)
def test_a_bad_item_is_refused_at_its_line(name, second, message):
    first = {"hellaswag": read(HELLASWAG)[0], "quiz": CHOICE, "gsm8k": ASKED[0]}[name]
    said = refusal("eval", *TINY, "--task", f"{name}={write('t.jsonl', [first, first | second])}")
    assert "t.jsonl:2: " in said
    assert message in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--task good.jsonl", "is not a name and a file"),
        ("--task a.b=good.jsonl", "cannot be the name of a task"),
        ("--task a=good.jsonl --task a=good.jsonl", "two tasks are named a"),
        ("--task a=gone.jsonl", "gone.jsonl"),
        ("--task a=empty.jsonl", "there is no item here"),
        ("--task a=text.jsonl", "text.jsonl:1: this item has no choices"),
        ("--task a=good.jsonl eval.tasks.a.shots=1", "no examples to show"),
        ("--task a=good.jsonl eval.tasks.b.items=1", "eval.tasks.b: the task has no items"),
        ("eval.tasks.a.pth=good.jsonl", "did you mean eval.tasks.a.path?"),
        ("--task a=good.jsonl --details good.jsonl", "holds something other than details"),
        ("--task a=good.jsonl --details gone/a.jsonl", "cannot be written"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    write("good.jsonl", [CHOICE])
    write("empty.jsonl", [])
    write("text.jsonl", [{"text": "a"}])
    assert message in refusal("eval", *TINY, *arguments.split())
    assert read("good.jsonl") == [CHOICE]


def test_a_run_refuses_a_bad_task_before_it_writes_anything(book):
    task = f"eval.tasks.quiz={write('t.jsonl', [CHOICE | {'label': 2}])}"
    assert "t.jsonl:1" in refusal("train", f"data.train={book}", "out=run", task)
    assert "has no tokenizer" in refusal("train", f"data.train={TOKENS}", "out=run", task)
    assert not Path("run").exists()


def test_choices_are_the_same_as_options_or_in_the_shape_of_ai2():
    named = [{"text": "red", "label": "1"}, {"text": "blue", "label": "2"}]
    shapes = {
        "plain": {"question": "Hue?", "choices": ["red", "blue"], "label": 1},
        "options": {"question": "Hue?", "options": ["red", "blue"], "answer": 1},
        "ai2": {"question": {"stem": "Hue?", "choices": named}, "answerKey": "2"},
    }
    flags = [f"--task={name}={write(f'{name}.jsonl', [item])}" for name, item in shapes.items()]
    plain, *others = json.loads(ingot("eval", *TINY, *flags).stdout)["tasks"].values()
    assert others == [plain, plain]


@pytest.mark.parametrize(
    ("file", "fields", "message"),
    [
        ("t.jsonl", {"candidates": ["a", "b"]}, "or a choice from candidates"),
        ("t.jsonl", {"answer": "#### 3/4"}, 'gives no number: "3/4"'),
        ("t.parquet", {}, "not Parquet"),
    ],
)
def test_an_item_is_not_taken_for_another(file, fields, message):
    write(file, [{"question": "Which?", "answer": 1} | fields])
    assert message in refusal("eval", *TINY, "--task", f"a={file}")


def test_an_answer_stops_at_any_end_id_of_the_model(tiny, book):
    first = tiny(torch.tensor([list(b"Question: Six?\nAnswer:")])).logits[0, -1].argmax().item()
    ingot("swap-tokenizer", *TINY[:2], "--tokenizer=bytes", "--init=index", "--out=model")
    Path("model/generation_config.json").write_text(json.dumps({"eos_token_id": [256, first]}))
    task = f"eval.tasks.a={{path: {write('items.jsonl', ASKED[3:])}, max_tokens: 1}}"
    assert scored(*TINY, task)[0]["stopped"] == 0
    assert scored("model", *TINY[1:], task)[0]["stopped"] == 1
    keys = [*SMALL[2:], "train.steps=1", "eval.at_start=true", "data.valid=null", task]
    ingot("train", "model.from=model", f"data.train={book}", "out=run", *keys)
    assert metrics("run", "tasks")[0]["a"]["stopped"] == 1
