"""A depth-recurrent decoder in the layout of Huginn (McLeish and others, arXiv:2511.07384).

Load it with `AutoModelForCausalLM.from_pretrained(folder, trust_remote_code=True)`. `num_steps`,
given to `forward` or `generate`, is the number of iterations; the default is `mean_recurrence`.
The first state is drawn anew in every pass; `state_std=0`, given to `from_pretrained`, makes it 0.
"""

# mypy: disable-error-code="misc, no-any-return"

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers.activations import ACT2FN

from .modeling_parts import (
    Attention,
    Block,
    CausalLM,
    DecoderConfig,
    Experts,
    LatentAttention,
    Norm,
    Pass,
    Paths,
    Smear,
    norm_if,
)


class RavenConfig(DecoderConfig):
    model_type = "huginn_raven"
    attribute_map: ClassVar = {
        "hidden_size": "n_embd",
        "num_attention_heads": "n_heads",
        "num_hidden_layers": "n_layers",
        "rms_norm_eps": "norm_eps",
        "tie_word_embeddings": "tie_embeddings",
    }

    def __init__(self, **fields: Any) -> None:
        absent = {
            "bias": False,
            "block": None,
            "embed_scale": fields.get("init_values", {}).get("embed_scale", 1.0),
            "max_position_embeddings": fields.get("block_size"),
            "num_key_value_heads": fields.get("n_heads"),
            "padded_vocab_size": fields.get("vocab_size"),
            "qk_bias": False,
            "state_std": None,
            "tie_embeddings": False,
        }
        if fields.get("block") == "olmo2":
            absent |= {"qk_norm": "full", "norm_position": "after"}
        if fields.get("block") == "sandwich":
            fields["rope_theta"] = fields["rope_base"]
        super().__init__(**absent | fields)


class RavenAttention(Attention):
    def __init__(self, config: Any, layer: int) -> None:
        super().__init__(config, layer)
        width, rows = config.hidden_size, sum(self.widths[path] for path in "qkv")
        self.Wqkv = nn.Linear(width, rows, bias=False)
        self.proj = nn.Linear(self.widths["q"], width, bias=False)
        bias = torch.zeros(2, 1, config.num_attention_heads, config.head_dim)
        self.qk_bias = nn.Parameter(bias) if config.qk_bias else None
        self.interleaved = config.block == "sandwich"

    def project(self, u: Tensor) -> tuple[Tensor, ...]:
        return self.Wqkv(u).split([self.widths[path] for path in "qkv"], -1)

    def project_back(self, heads: Tensor) -> Tensor:
        return self.proj(heads)

    def prepare(self, paths: Paths, u: Tensor, state: Pass) -> Paths:
        if self.qk_bias is not None:
            q, k = self.qk_bias.flatten(1)
            paths = paths | {"q": paths["q"] + q, "k": paths["k"] + k}
        return super().prepare(paths, u, state)


class RavenMlp(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        outer, inner, self.gated = config.hidden_size, config.intermediate_size, config.mlp_gated
        self.fc = nn.Linear(outer, 2 * inner if self.gated else inner, bias=False)
        self.proj = nn.Linear(inner, outer, bias=False)
        self.act = ACT2FN[config.hidden_act]
        self.inner_norm = norm_if(config.mlp_inner_norm, config, inner)

    def forward(self, u: Tensor) -> Tensor:
        parts = self.fc(u).split(self.proj.in_features, -1)
        inner = self.act(parts[0]) * parts[1] if self.gated else self.act(parts[0])
        return self.proj(self.inner_norm(inner))


class RavenBlock(Block):
    def __init__(self, config: Any, layer: int) -> None:
        norms = 4 if config.block == "sandwich" else 2
        super().__init__(config, [f"norm_{n + 1}" for n in range(norms)])
        self.attn = (
            LatentAttention(config, layer, "proj", (False, False))
            if config.kv_lora_rank
            else RavenAttention(config, layer)
        )
        self.mlp = Experts(config) if config.has_experts(layer) else RavenMlp(config)

    def forward(self, x: Tensor, state: Pass) -> Tensor:
        if self.config.block != "sandwich":
            return self.add_branches(x, lambda u: self.attn(u, state), self.mlp)
        x = self.norms[1](x + self.dropout(self.attn(self.norms[0](x), state)))
        return self.norms[3](x + self.dropout(self.mlp(self.norms[2](x))))


class RavenBody(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config, width = config, config.hidden_size
        self.wte = nn.Embedding(config.padded_vocab_size, width)
        self.smear = Smear(config) if config.smear_gate_size else None
        blocks = [RavenBlock(config, layer) for layer in range(config.n_layers)]
        first, last = config.n_layers_in_prelude, config.n_layers - config.n_layers_in_coda
        self.prelude = nn.ModuleList(blocks[:first])
        self.adapter = nn.Linear(2 * width, width, bias=config.bias)
        self.core_block = nn.ModuleList(blocks[first:last])
        self.coda = nn.ModuleList(blocks[last:])
        self.ln_f = Norm(config, width, stream=True)

    def first_state(self, e: Tensor) -> Tensor:
        deviation = self.config.state_std
        if deviation is None:
            deviation = self.config.init_values["std"] * self.config.embed_scale
        noise = nn.init.trunc_normal_(torch.empty_like(e, dtype=torch.float32), a=-3, b=3)
        return (deviation * noise).to(e.dtype)

    def forward(self, e: Tensor, state: Pass, num_steps: int | None = None) -> Tensor:
        e = self.smear(e, state) if self.smear else e
        e = nn.functional.dropout(e, self.config.embedding_dropout, self.training)
        for block in self.prelude:
            e = block(e, state)
        x = self.first_state(e)
        for _ in range(self.config.mean_recurrence if num_steps is None else num_steps):
            x = self.adapter(torch.cat([x, e], -1))
            for block in self.core_block:
                x = block(x, state)
        if self.config.block == "sandwich":
            x = self.ln_f(x)
        for block in self.coda:
            x = block(x, state)
        return self.ln_f(x)


class RavenForCausalLM(CausalLM):
    config_class = RavenConfig
    base_model_prefix = "transformer"
    _tied_weights_keys: ClassVar = {"lm_head.weight": "transformer.wte.weight"}
    _keys_to_ignore_on_load_unexpected: ClassVar = ["freqs_cis"]

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        if config.block not in ("llama", "olmo2", "sandwich"):
            raise ValueError('config.json must set "block" to "llama", "olmo2" or "sandwich"')
        self.transformer = RavenBody(config)
        self.lm_head = nn.Linear(config.hidden_size, config.padded_vocab_size, bias=False)
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.transformer.wte
