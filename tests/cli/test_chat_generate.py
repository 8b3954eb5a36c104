"""generate --chat, and the templates behind it, beside transformers."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from harness import ROOT, TINY_LLAMA, ingot, refusal
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast
from transformers.utils.chat_template_utils import render_jinja_template

GREEDY = ["generate", "model", "--temperature", 0, "--max-tokens", 12, "train.precision=fp32"]
TEMPLATE = (
    "{% for m in messages %}{{ m.role[0] }}: {{ m.content }}END {% endfor %}"
    "{{ 'a:' if add_generation_prompt }}"
)
QUESTION = {"role": "user", "content": "w1 w2"}


def save_model(template=TEMPLATE, end="</s>"):
    """The tiny Llama with a SentencePiece-style vocabulary, in which most tokens are words."""
    shutil.copytree(TINY_LLAMA, "model", dirs_exist_ok=True)
    pieces = ["<unk>", "▁", "s", "u", "a", ":"]
    pieces += [f"▁w{number}" for number in range(256 - len(pieces))]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
    tokenizer.add_special_tokens(["</s>"])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>")
    wrapped.chat_template = template and template.replace("END", end)
    wrapped.save_pretrained("model")


def their_answer(messages):
    tokenizer = AutoTokenizer.from_pretrained("model")
    model = AutoModelForCausalLM.from_pretrained("model", dtype=torch.float32)
    ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    ids = ids["input_ids"]
    answer = model.generate(ids, max_new_tokens=12, do_sample=False)[0, ids.shape[1] :]
    return tokenizer.decode(answer, skip_special_tokens=True)


def test_the_expected_renderings_of_the_unit_tests_are_theirs():
    lines = (ROOT / "tests/unit/text/jinja/cases.jsonl").read_text(encoding="utf-8").split("\n")
    variables, *cases = map(json.loads, filter(None, lines))
    for source, expected in cases:
        rendered, _ = render_jinja_template([[]], chat_template=source, **variables)
        assert rendered == [expected], source


def test_a_chat_with_history_gets_their_answers():
    save_model()
    messages = [{"role": "system", "content": "w7"}, QUESTION]
    first = their_answer(messages)
    messages += [{"role": "assistant", "content": first}, {"role": "user", "content": "w3"}]
    second = their_answer(messages)
    assert first.startswith("w")
    assert second != their_answer([messages[0], messages[3]])
    ours = ingot(*GREEDY, "--chat", "--system", "w7", input="w1 w2\nw3\n")
    assert ours.stdout.splitlines() == [first, second]


def test_an_answer_stops_at_any_end_id_of_the_generation_config():
    save_model()
    words = their_answer([QUESTION]).split()
    stop = AutoTokenizer.from_pretrained("model").convert_tokens_to_ids("▁" + words[3])
    Path("model/generation_config.json").write_text(json.dumps({"eos_token_id": [256, stop]}))
    ours = ingot(*GREEDY, "--chat", "--prompt", "w1 w2").stdout
    assert ours.split() == words[: words.index(words[3])]


def test_an_answer_stops_at_a_marker_that_is_no_token():
    template = TEMPLATE.replace("END", "{{ 'END' if m.role == 'assistant' }}")
    save_model(template)
    answer = their_answer([QUESTION])
    marker = " ".join(answer.split()[3:5])
    save_model(template, end=marker)
    assert ingot(*GREEDY, "--chat", "--prompt", "w1 w2").stdout == answer[: answer.index(marker)]


def test_a_long_chat_forgets_whole_exchanges_and_keeps_the_system_prompt():
    save_model()
    long = " ".join(["w9"] * 95)
    expected = their_answer(
        [{"role": "system", "content": "w7"}, {"role": "user", "content": long}]
    )
    ours = ingot(*GREEDY, "--chat", "--system", "w7", input=f"w1 w2\n{long}\n")
    assert ours.stdout.splitlines()[1] == expected


def test_a_model_without_a_template_gets_chatml_and_a_warning():
    save_model(template=None)
    done = ingot(*GREEDY, "--chat", "--prompt", "w1")
    assert done.stdout
    assert "ChatML" in done.stderr


@pytest.mark.parametrize(
    ("template", "flags", "words"),
    [
        (TEMPLATE, ["--system", "w7"], "add --chat"),
        ("\n{% include 'a' %}", ["--chat"], "template:2: the tag 'include'"),
        ("{{ raise_exception('No system turn') }}", ["--chat", "--system", "w7"], "No system turn"),
    ],
)
def test_what_cannot_be_a_chat_is_refused(template, flags, words):
    save_model(template)
    assert words in refusal(*GREEDY, "--prompt", "w1", *flags)
