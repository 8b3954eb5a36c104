"""Random models of transformers, and ways to see that ingot computes what a model there does."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from harness import TOKENS, ingot, metrics
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM

LENGTH = 200
IDS = torch.from_numpy(np.load(TOKENS).astype(np.int64))
# Training on the first rows of the token file, with nothing measured or chosen on the way.
ON_TOKENS = [
    f"data.train={TOKENS}",
    "data.shuffle=false",
    "tokenizer=bytes",
    "train.seq_len=32",
    "train.batch_size=4",
    "train.precision=fp32",
    "schedule.name=constant",
    "schedule.warmup=0",
    "log.peak_flops=1e9",
]
SHAPE = {
    "vocab_size": 257,
    "hidden_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "max_position_embeddings": 256,
    "bos_token_id": 256,
    "eos_token_id": 256,
    "pad_token_id": None,
}


def load(folder, **options):
    model, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True, **options
    )
    assert not any(report.values())
    return model


def load_with_its_code(folder, **options):
    return load(folder, trust_remote_code=True, **options)


def random_model(model_type, **fields):
    """Large weights, so that every option shows in the loss."""
    torch.manual_seed(0)
    if model_type == "gpt2":
        fields = {"n_inner": 40, "attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0} | fields
    else:
        fields = {"intermediate_size": 40, "num_key_value_heads": 2} | fields
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **SHAPE | fields))
    for parameter in model.parameters():
        parameter.data += torch.randn_like(parameter) * (0.3 if parameter.dim() >= 2 else 0.1)
    for name, buffer in model.named_buffers():
        if name.endswith("e_score_correction_bias"):
            buffer += 0.1 * torch.randn_like(buffer)
    model.lm_head.weight.data[256] /= 4  # so that no greedy text ends early
    if model_type == "gemma3_text":
        model.lm_head.weight.data /= 3  # or the scaled, tied embedding only repeats its token
    return model.eval()


def config_of(folder):
    return json.loads(Path(folder, "config.json").read_text())


def edit_config(folder, without=(), **fields):
    kept = {name: value for name, value in config_of(folder).items() if name not in without}
    Path(folder, "config.json").write_text(json.dumps(kept | fields))


def tensors_of(folder):
    files = sorted(Path(folder).glob("model*.safetensors"))
    return {name: tensor for file in files for name, tensor in load_file(file).items()}


def model_keys(**fields):
    return [f"model.{name}={json.dumps(value)}" for name, value in fields.items()]


def their_loss(model, rows, length, **options):
    ids = IDS[: rows * length + 1]
    logits = model(ids[:-1].view(rows, length), **options).logits
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[1:])


def scores(folder, *settings, length=LENGTH):
    args = [f"eval.seq_len={length}", "eval.rows=2", "train.precision=fp32", *settings]
    return json.loads(ingot("eval", folder, "--data", TOKENS, *args).stdout)


def losses(folder, model):
    """The mean loss on the first rows of the token file, by ingot and by transformers."""
    return scores(folder)["loss"], their_loss(model, 2, LENGTH).item()


def assert_equal_logits(model, other):
    ids = IDS[None, :LENGTH]
    torch.testing.assert_close(model(ids).logits, other(ids).logits, rtol=0, atol=0)


def assert_round_trip(model, *settings):
    """A step at rate 0 on long rows has the model's loss, and saves the model as it was."""
    step = ["train.steps=1", "optim.lr=0", "train.batch_size=2", f"train.seq_len={LENGTH}"]
    ingot("train", "model.from=source", "out=run", *ON_TOKENS, *step, *settings)
    expected = their_loss(model, 2, LENGTH).item()
    assert metrics("run", "loss")[-1] == pytest.approx(expected, rel=1e-5)
    exported = load("run/model")
    assert type(exported) is type(model)
    assert_equal_logits(exported, model)


def assert_equal_step(folder, model, *settings, **options):
    """Compares the loss and every gradient. With a huge eps, AdamW's first step is the gradient."""
    descent = "train.steps=1 train.clip=0 optim.lr=1000 optim.eps=1000 optim.weight_decay=0"
    ingot("train", f"model.from={folder}", "out=step", *ON_TOKENS, *descent.split(), *settings)
    loss = their_loss(model, 4, 32, **options)
    assert metrics("step", "loss")[-1] == pytest.approx(loss.item(), rel=1e-5)
    loss.backward()
    after = tensors_of("step/model")
    if any("experts.gate_up_proj" in name for name in model.state_dict()):
        after = load("step/model").state_dict()  # which stacks the experts too
    for name, before in model.named_parameters():
        gradient = torch.zeros_like(before) if before.grad is None else before.grad
        step = gradient / (1 + gradient.abs() / 1000)
        error = (before - after[name] - step).abs().max()
        assert error <= 1e-3 * step.abs().max() + 1e-6, name


def assert_equal_greedy_text(folder, model, *settings, **options):
    """ingot decodes with its cache, and `model` takes a full pass for each token."""
    prompt, count = "Once upon a time", 40
    ids = torch.tensor([list(prompt.encode())])
    theirs = model.generate(ids, max_new_tokens=count, do_sample=False, use_cache=False, **options)
    text = bytes(token for token in theirs[0, len(prompt) :].tolist() if token < 256)
    assert len(set(text)) > 3
    args = ["--prompt", prompt, "--max-tokens", count, "--temperature", 0, "tokenizer=bytes"]
    ours = ingot("generate", folder, *args, "train.precision=fp32", *settings).stdout
    assert ours == text.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def moved_model(*settings):
    """Trains `run/model` just enough that no tensor is where it started, and returns the log."""
    keys = model_keys(initializer_range=0.2, init_zero_outputs=False, max_position_embeddings=64)
    keys += ["train.steps=4", "optim.lr=0.05", f"data.valid={TOKENS}", "eval.rows=1"]
    return ingot("train", "out=run", *ON_TOKENS, *keys, *settings).stderr


def shaken_model(*settings):
    """Exports `run/model` and adds noise, so that its text varies and every option shows in it."""
    message = moved_model("train.steps=1", "optim.lr=0", "model.initializer_range=0.02", *settings)
    torch.manual_seed(0)
    tensors = tensors_of("run/model")
    for name, tensor in tensors.items():
        deviation = 0.2 if tensor.dim() == 2 else 0.1  # more would make a loop chaotic
        if "embed_tokens" in name or "wte" in name:
            # A large tied embedding would only repeat its token.
            deviation = 0.5 if "lm_head.weight" in tensors else 0.05
        if name != "freqs_cis":
            tensor += deviation * torch.randn_like(tensor)
    tensors.get("lm_head.weight", torch.zeros(257))[256] = 0
    save_file(tensors, "run/model/model.safetensors")
    return message


@torch.no_grad()
def assert_serves_evaluation_tools(model):
    """Padding on either side, labels and the cache change nothing."""
    ids = IDS[None, :12]
    alone = model(ids, labels=ids)
    assert alone.loss.item() == pytest.approx(their_loss(model, 1, 11).item(), rel=1e-5)
    rows = torch.stack([IDS[:16], IDS[:16].roll(4)])
    real = torch.stack([torch.arange(16) < 12, torch.arange(16) >= 4])
    padded = model(rows, attention_mask=real.long()).logits[real].view(2, 12, -1)
    torch.testing.assert_close(padded, alone.logits.expand_as(padded), rtol=1e-4, atol=1e-4)
    greedy = {"max_new_tokens": 6, "do_sample": False, "eos_token_id": None}
    cached = model.generate(rows[1:], attention_mask=real[1:].long(), **greedy)
    assert torch.equal(cached[:, 4:], model.generate(ids, use_cache=False, **greedy))
