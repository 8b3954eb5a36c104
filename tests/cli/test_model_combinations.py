"""ExoFormer and recurrent models under each optimizer and each way to spread or pack a step."""

import json

import pytest
from harness import SMALL, ingot, metrics, weights

MODELS = {
    "exoformer": [
        "model.arch=exoformer",
        "model.num_hidden_layers=3",
        "model.init_zero_outputs=false",
        "model.smear_gate_size=8",
        "model.embedding_mix=true",
        "model.backout=true",
    ],
    "recurrent": [
        "model.arch=recurrent",
        "model.prelude_layers=1",
        "model.core_layers=2",
        "model.coda_layers=1",
        "recurrence={mean: 3, backprop: 2, draws: 2, warmup: 4, throttle: true, state_std: 0.1}",
    ],
}
DROPOUT = [f"model.{site}_dropout=0.1" for site in ("embedding", "residual", "attention")]


@pytest.fixture(params=MODELS)
def command(request):
    small = [key for key in SMALL if "layers" not in key]
    return ["train", *small, *MODELS[request.param], "data.valid=null"]


@pytest.mark.parametrize(
    "settings",
    [
        "optim.name=adamw train.precision=bf16",
        "optim.name=muon train.precision=bf16-mixed",
        "optim.name=ellis",
        "optim.name=shampoo",
        "optim.name=caspr",
        "optim.name=kron optim.lr=0.01",
    ],
)
def test_it_learns_under_each_optimizer(command, book, settings):
    ingot(*command, f"data.train={book}", "out=run", *settings.split())
    losses = metrics("run", "loss")
    assert losses[-1] < losses[0] - 0.2


def test_nothing_random_depends_on_micro_batches_recomputation_ranks_or_a_resume(command, book):
    command += [f"data.train={book}", *DROPOUT, "train.steps=8", "optim.name=muon"]
    command += ["optim.orthogonalize_dtype=fp32"]
    ingot(*command, "out=whole")
    ingot(*command, "out=resumed", "train.stop_at=3", status=75)
    ingot(*command, "out=resumed")
    assert weights("resumed") == weights("whole")
    ingot(*command, "out=spread", "train.stop_at=2", "train.micro_batch=1", status=75)
    sharded = ["--ranks", 2, "parallel.shard=2", "train.recompute=full"]
    ingot(*command, "out=spread", *sharded, "train.stop_at=6", status=75)
    ingot(*command, "out=spread", "train.recompute=selective", "train.micro_batch=3")
    for key in ("loss", "grad_norm"):
        assert metrics("spread", key) == pytest.approx(metrics("whole", key), rel=1e-4)


def test_packed_chats_have_the_loss_and_gradient_of_each_alone(command, tmp_path):
    turns = [("Hi", "Hello"), ("Two and two?", "Four"), ("Why", "So"), ("Who", "Jürgen")]
    rows = [json.dumps({"question": question, "answer": answer}) for question, answer in turns]
    (tmp_path / "chats.jsonl").write_text("\n".join(rows))
    command += [
        "data.train=chats.jsonl",
        "data.prompt_field=question",
        "data.response_field=answer",
    ]
    command += ["train.steps=2", "train.seq_len=400", "optim.lr=0.01", "schedule.warmup=0"]
    if "model.arch=recurrent" in command:
        command += ["recurrence.draws=1", "recurrence.state_std=0"]
    ingot(*command, "out=packed", "train.batch_size=1")
    ingot(*command, "out=alone", "data.pack=false")
    for key in ("loss", "grad_norm"):
        assert metrics("packed", key) == pytest.approx(metrics("alone", key), rel=1e-4)
