"""A decoder with ingot's block options: ExoFormer, NormFormer, or another family with them.

Load it with `AutoModelForCausalLM.from_pretrained(folder, trust_remote_code=True)`.
The anchors are those of Jonathan Su, arXiv:2601.08131.
"""

# mypy: disable-error-code="misc, no-any-return"

from typing import Any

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
    Mlp,
    Norm,
    Pass,
    Paths,
    Smear,
    norm_if,
    path_widths,
)

OPTIONS: dict[str, Any] = {
    "anchor": "none",
    "anchor_dynamic_size": 0,
    "anchor_granularity": "elementwise",
    "anchor_mix": None,
    "anchor_norm": None,
    "attention_bias": False,
    "backout": False,
    "base_model_type": "llama",
    "embedding_mix": False,
    "mlp_bias": False,
    "tie_word_embeddings": False,
}
FAMILIES: dict[str, dict[str, Any]] = {
    "gemma3_text": {"qk_norm": "head", "hidden_act": "gelu_pytorch_tanh"},
    "gpt2": {
        "norm_type": "layernorm",
        "norm_bias": True,
        "attention_bias": True,
        "mlp_bias": True,
        "mlp_gated": False,
        "hidden_act": "gelu_new",
    },
    "olmo2": {"qk_norm": "full", "norm_position": "after"},
    "qwen3": {"qk_norm": "head"},
}


class ExoformerConfig(DecoderConfig):
    model_type = "exoformer"

    def __init__(self, **fields: Any) -> None:
        family = fields.get("base_model_type", "llama")
        if family == "gemma3_text":
            fields.setdefault("embed_scale", fields["hidden_size"] ** 0.5)
        if "hidden_activation" in fields:
            fields.setdefault("hidden_act", fields["hidden_activation"])
        super().__init__(**OPTIONS | FAMILIES.get(family, {}) | fields)

    @property
    def norm_offset(self) -> float:  # type: ignore[override]
        return float(self.base_model_type == "gemma3_text")

    def rotation(self, layer_type: str, positions: Tensor) -> Tensor | None:
        return None if self.base_model_type == "gpt2" else super().rotation(layer_type, positions)

    def attention_biases(self) -> tuple[bool, bool]:
        """Of the projections into heads, and of the one back."""
        family, biased = self.base_model_type, self.attention_bias
        return biased or family == "qwen2", biased and family != "glm4_moe"

    def mixed_paths(self) -> list[str]:
        if self.anchor == "none":
            return []
        return list(path_widths(self)) if self.anchor_mix is None else self.anchor_mix

    def normed_paths(self) -> list[str]:
        return [p for p in self.mixed_paths() if self.anchor_norm is None or p in self.anchor_norm]


class Anchor(nn.Module):
    """Makes what the layers mix in, from the embedding or from the first layer's projections."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.paths = config.mixed_paths()
        exogenous = config.anchor == "exogenous"
        for path in self.paths:
            if exogenous:
                projection = nn.Linear(config.hidden_size, path_widths(config)[path], bias=False)
                self.add_module(f"{path}_proj", projection)
            normed = path in config.normed_paths() and (exogenous or path in "vg")
            self.add_module(f"{path}_norm", norm_if(normed, config, config.head_dim))

    def project(self, e: Tensor) -> Paths:
        return {path: self.get_submodule(f"{path}_proj")(e) for path in self.paths}

    def forward(self, paths: Paths) -> Paths:
        return {path: self.get_submodule(f"{path}_norm")(paths[path]) for path in self.paths}


class DynamicScales(nn.Module):
    """Two factors per path and token: for the anchor, and for the layer's own projection."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.fc1 = nn.Linear(config.hidden_size, config.anchor_dynamic_size, bias=False)
        self.fc2 = nn.Linear(config.anchor_dynamic_size, 2 * len(path_widths(config)))

    def forward(self, u: Tensor) -> Tensor:
        return self.fc2(nn.functional.gelu(self.fc1(u))).sigmoid()


class MixingAttention(Attention):
    def __init__(self, config: Any, layer: int) -> None:
        super().__init__(config, layer)
        self.gives_anchor = config.anchor == "internal" and layer == 0
        self.mixed = [] if self.gives_anchor else config.mixed_paths()
        self.mix = nn.ParameterDict()
        for path in self.mixed:
            width = self.widths[path]
            counts = {"elementwise": width, "headwise": width // config.head_dim, "scalar": 1}
            for side in ("anchor", "own"):
                self.mix[f"{path}_{side}"] = torch.full([counts[config.anchor_granularity]], 0.5)
        self.dynamic = DynamicScales(config) if self.mixed and config.anchor_dynamic_size else None

    def prepare(self, paths: Paths, u: Tensor, state: Pass) -> Paths:
        own = self.clamped(paths)
        scales = self.dynamic(u) if self.dynamic else u.new_ones(8)
        for path in self.mixed:
            blend = torch.zeros_like(own[path])
            sides = {"anchor": state.anchors[path], "own": own[path]}
            for slot, (side, x) in enumerate(sides.items(), 2 * "qkvg".index(path)):
                weight = self.mix[f"{path}_{side}"]
                weight = weight.repeat_interleave(x.shape[-1] // len(weight))
                blend = blend + weight * scales[..., slot : slot + 1] * x
            own[path] = blend
        own = self.normed(own)
        if self.gives_anchor:
            raw = [path for path in "qk" if path not in self.config.normed_paths()]
            state.anchors = own | {path: paths[path] for path in raw}
        return own


class LlamaAttention(MixingAttention):
    def __init__(self, config: Any, layer: int) -> None:
        super().__init__(config, layer)
        width, (inward, outward) = config.hidden_size, config.attention_biases()
        self.q_proj, self.k_proj, self.v_proj = (
            nn.Linear(width, self.widths[path], bias=inward) for path in "qkv"
        )
        self.o_proj = nn.Linear(self.widths["q"], width, bias=outward)

    def project(self, u: Tensor) -> tuple[Tensor, ...]:
        return self.q_proj(u), self.k_proj(u), self.v_proj(u)

    def project_back(self, heads: Tensor) -> Tensor:
        return self.o_proj(heads)


class Gpt2Linear(nn.Module):
    """Stores its weight as [in, out]."""

    def __init__(self, inputs: int, outputs: int, bias: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.02 * torch.randn(inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.weight.T, self.bias)


class Gpt2Attention(MixingAttention):
    def __init__(self, config: Any, layer: int) -> None:
        super().__init__(config, layer)
        width, bias = config.hidden_size, config.attention_bias
        self.c_attn = Gpt2Linear(width, sum(self.widths[path] for path in "qkv"), bias)
        self.c_proj = Gpt2Linear(self.widths["q"], width, bias)

    def project(self, u: Tensor) -> tuple[Tensor, ...]:
        return self.c_attn(u).split([self.widths[path] for path in "qkv"], -1)

    def project_back(self, heads: Tensor) -> Tensor:
        return self.c_proj(heads)


class Gpt2Mlp(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        outer, inner, self.gated = config.hidden_size, config.intermediate_size, config.mlp_gated
        self.c_fc = Gpt2Linear(outer, 2 * inner if self.gated else inner, config.mlp_bias)
        self.c_proj = Gpt2Linear(inner, outer, config.mlp_bias)
        self.act = ACT2FN[config.hidden_act]
        self.inner_norm = norm_if(config.mlp_inner_norm, config, inner)

    def forward(self, u: Tensor) -> Tensor:
        parts = self.c_fc(u).chunk(1 + self.gated, -1)
        inner = self.act(parts[0]) * parts[1] if self.gated else self.act(parts[0])
        return self.c_proj(self.inner_norm(inner))


class LlamaBlock(Block):
    def __init__(self, config: Any, layer: int) -> None:
        names = ["input", "post_attention"]
        if config.base_model_type == "gemma3_text":
            names += ["pre_feedforward", "post_feedforward"]
        elif config.norm_position == "after":
            names = ["post_attention", "post_feedforward"]
        super().__init__(config, [f"{name}_layernorm" for name in names])
        self.self_attn = (
            LatentAttention(config, layer, "o_proj", config.attention_biases())
            if config.kv_lora_rank
            else LlamaAttention(config, layer)
        )
        self.mlp = (
            Experts(config)
            if config.has_experts(layer)
            else Mlp(config, config.intermediate_size, config.mlp_bias, config.mlp_inner_norm)
        )

    def forward(self, x: Tensor, state: Pass) -> Tensor:
        return self.add_branches(x, lambda u: self.self_attn(u, state), self.mlp)


class Gpt2Block(Block):
    def __init__(self, config: Any, layer: int) -> None:
        super().__init__(config, ["ln_1", "ln_2"])
        self.attn = Gpt2Attention(config, layer)
        self.mlp = Experts(config) if config.has_experts(layer) else Gpt2Mlp(config)

    def forward(self, x: Tensor, state: Pass) -> Tensor:
        return self.add_branches(x, lambda u: self.attn(u, state), self.mlp)


class Body(nn.Module):
    """The options that reach across layers."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.anchor = Anchor(config)
        self.smear = Smear(config) if config.smear_gate_size else None
        shares = ("layer", "embedding") if config.embedding_mix else ()
        self.embedding_mix = nn.ParameterDict({name: torch.full([1], 0.5) for name in shares})
        layers = config.num_hidden_layers
        self.backout = nn.Parameter(torch.zeros(layers)) if config.backout else None

    def through(self, blocks: nn.ModuleList, e: Tensor, state: Pass) -> Tensor:
        if self.config.anchor == "exogenous":
            state.anchors = self.anchor(self.anchor.project(e))
        x = self.smear(e, state) if self.smear else e
        x = first = nn.functional.dropout(x, self.config.embedding_dropout, self.training)
        backed_out = torch.zeros_like(x)
        for layer, block in enumerate(blocks):
            x = block(x, state)
            if layer == 0 and self.config.anchor == "internal":
                state.anchors = self.anchor(state.anchors)
            if layer == 0 and self.embedding_mix:
                x = self.embedding_mix["layer"] * x + self.embedding_mix["embedding"] * first
            if self.backout is not None:
                backed_out = backed_out + self.backout[layer] * x
        return x - backed_out


class LlamaBody(Body):
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.layers = nn.ModuleList(LlamaBlock(config, n) for n in range(config.num_hidden_layers))
        self.norm = Norm(config, config.hidden_size, stream=True)

    def forward(self, e: Tensor, state: Pass) -> Tensor:
        return self.norm(self.through(self.layers, e, state))


class Gpt2Body(Body):
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.wte = nn.Embedding(config.vocab_size, config.hidden_size)
        self.wpe = nn.Embedding(config.max_position_embeddings, config.hidden_size)
        self.h = nn.ModuleList(Gpt2Block(config, n) for n in range(config.num_hidden_layers))
        self.ln_f = Norm(config, config.hidden_size, stream=True)

    def forward(self, e: Tensor, state: Pass) -> Tensor:
        return self.ln_f(self.through(self.h, e + self.wpe(state.positions), state))


class ExoformerForCausalLM(CausalLM):
    config_class = ExoformerConfig

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        gpt2 = config.base_model_type == "gpt2"
        self.base_model_prefix = "transformer" if gpt2 else "model"
        self.add_module(self.base_model_prefix, Gpt2Body(config) if gpt2 else LlamaBody(config))
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size, bias=False)
        self.embedding_name = "transformer.wte" if gpt2 else "model.embed_tokens"
        self._tied_weights_keys = {"lm_head.weight": f"{self.embedding_name}.weight"}
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.get_submodule(self.embedding_name)


class NormformerConfig(ExoformerConfig):
    model_type = "normformer"

    # Without one of its own, transformers would give the class a dataclass's constructor.
    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)


class NormformerForCausalLM(ExoformerForCausalLM):
    config_class = NormformerConfig
