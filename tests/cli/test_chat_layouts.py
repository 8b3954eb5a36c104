"""Chats as other tools write them: nothing is dropped or trained on in silence."""

import json
from pathlib import Path

import pytest
from harness import ingot, refusal

KNOWN_ROLES = (
    "{% for m in messages if m.role in ['user', 'assistant'] %}"
    "<{{ m.role }}>{{ m.content }}{{ eos_token }}{% endfor %}"
)


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


def command(row, *settings, template=KNOWN_ROLES):
    Path("rows.jsonl").write_text(json.dumps(row) + "\n")
    Path("chat.jinja").write_text(template)
    shape = ["train.seq_len=128", "data.pack=false", "data.chat_template=chat.jinja"]
    return ["inspect", "data.train=rows.jsonl", *shape, *settings, "--rows", 1, "--json"]


def targets(*arguments):
    row = json.loads(ingot(*command(*arguments)).stdout)
    return "".join("." if each == 256 else chr(each) for each in row["targets"] if each >= 0)


def test_other_names_of_roles_are_understood():
    row = {"messages": [turn("human", "Q"), turn("Model", "A")]}
    assert json.loads(ingot(*command(row)).stdout)["text"].startswith("<user>Q<|endoftext|><assi")
    assert targets(row) == "A."


def test_a_message_that_the_template_would_drop_is_refused():
    row = {"messages": [turn("narrator", "Once"), turn("user", "Q"), turn("assistant", "A")]}
    assert 'a message of the role "narrator"' in refusal(*command(row))


def test_an_answer_of_weight_0_does_not_count():
    turns = [turn("user", "Q"), turn("assistant", "A", weight=0), turn("user", "R")]
    assert targets({"messages": [*turns, turn("assistant", "B", weight=1)]}) == "B."


def test_a_prompt_and_a_completion_may_be_lists_of_messages():
    prompt = [turn("user", "Q"), turn("assistant", "A"), turn("user", "R")]
    row = {"prompt": prompt, "completion": [turn("assistant", "B")]}
    assert targets(row, "data.prompt_field=prompt", "data.response_field=completion") == "B."


def test_a_chat_under_another_name_points_to_its_key():
    assert "data.messages_field" in refusal(*command({"conversation": [turn("user", "Q")]}))


@pytest.mark.parametrize(
    ("row", "field"),
    [
        ({"system": "S", "messages": [turn("user", "Q"), turn("assistant", "A")]}, "system"),
        ({"input_ids": [1, 2, 3], "labels": [-100, 2, 3]}, "labels"),
    ],
)
def test_a_field_that_other_trainers_read_draws_one_warning(row, field):
    assert ingot(*command(row)).stderr.count(f'"{field}" is not read') == 1


def test_a_generation_block_without_the_marker_draws_a_warning():
    template = KNOWN_ROLES.replace(
        "{{ m.content }}",
        "{% if m.role == 'user' %}{{ m.content }}{% else %}"
        "{% generation %}{{ m.content }}{% endgeneration %}{% endif %}",
    )
    row = {"messages": [turn("user", "Q"), turn("assistant", "A")]}
    assert "will not learn to stop" in ingot(*command(row, template=template)).stderr
