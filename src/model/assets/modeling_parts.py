"""What the models that ingot exports share: norms, rotary embedding, attention, experts and head.

For transformers 5. Shapes: B rows, T new tokens, S tokens with the cached ones, D hidden size,
d head size.
"""

# mypy: disable-error-code="misc, no-any-return"

import math
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import DynamicCache, GenerationMixin, LlamaConfig, PreTrainedModel
from transformers import PreTrainedConfig as Config
from transformers.activations import ACT2FN
from transformers.modeling_outputs import CausalLMOutputWithPast
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

Paths = dict[str, Tensor]  # q, k, v and the gate's g, each [B, T, heads * d]

# What a field means when config.json leaves it out.
OPTIONS: dict[str, Any] = {
    "attention_dropout": 0.0,
    "attention_gate": False,
    "attn_logit_softcapping": None,
    "attn_output_norm": False,
    "clip_qkv": None,
    "embed_scale": 1.0,
    "embedding_dropout": 0.0,
    "final_logit_softcapping": None,
    "hidden_act": "silu",
    "kv_lora_rank": 0,
    "layer_types": None,
    "mlp_gated": True,
    "mlp_inner_norm": False,
    "mup": None,
    "norm_bias": False,
    "norm_position": "before",
    "norm_type": "rmsnorm",
    "norm_weight": True,
    "num_experts": 0,
    "partial_rotary_factor": 1.0,
    "qk_norm": "none",
    "query_pre_attn_scalar": None,
    "residual_dropout": 0.0,
    "scale_attn_by_inverse_layer_idx": False,
    "scale_attn_weights": True,
    "sliding_window": None,
    "smear_gate_size": 0,
}


class DecoderConfig(Config):
    keys_to_ignore_at_inference: ClassVar = ["past_key_values"]
    norm_offset: ClassVar = 0.0  # added to every stored gain

    def __init__(self, **fields: Any) -> None:
        scaling, parameters = fields.pop("rope_scaling", None), fields.pop("rope_parameters", None)
        super().__init__(**OPTIONS | fields)
        rope = parameters or scaling or {}
        base = {} if "full_attention" in rope else {"rope_theta": fields.get("rope_theta", 1e4)}
        self.rope_parameters = base | rope

    def rope_of(self, layer_type: str) -> dict[str, Any]:
        rope = self.rope_parameters.get(layer_type, self.rope_parameters)
        return {name: value for name, value in rope.items() if name != "partial_rotary_factor"}

    def has_experts(self, layer: int) -> bool:
        return bool(
            self.num_experts
            and layer >= self.first_k_dense_replace
            and (layer + 1) % self.decoder_sparse_step == 0
            and layer not in self.mlp_only_layers
        )

    def rotation(self, layer_type: str, positions: Tensor) -> Tensor | None:
        """Cosines and sines, [2, B, 1, T, r/2], for the r channels of a head that turn."""
        rope = self.rope_of(layer_type)
        kind = rope.get("rope_type", rope.get("type", "default"))
        size = int(self.head_dim * self.partial_rotary_factor)
        if self.kv_lora_rank:
            size = self.qk_rope_head_dim
        if kind == "default":
            exponents = torch.arange(0, size, 2, device=positions.device) / size
            frequencies, amplitude = 1 / rope["rope_theta"] ** exponents, 1.0
        else:
            shape = {"head_dim": size, "max_position_embeddings": self.max_position_embeddings}
            llama = LlamaConfig(**shape, rope_parameters=rope)
            length = int(positions.max()) + 1
            frequencies, amplitude = ROPE_INIT_FUNCTIONS[kind](llama, positions.device, length)
        angles = positions[:, None, :, None] * frequencies
        return torch.stack([angles.cos(), angles.sin()]) * amplitude


def capped(x: Tensor, cap: float | None) -> Tensor:
    return x if cap is None else cap * torch.tanh(x / cap)


class Pass:
    """What the layers of one forward pass share: positions, masks and the cache."""

    def __init__(
        self, config: Any, x: Tensor, real: Tensor | None, positions: Tensor | None, cache: Any
    ) -> None:
        past, new = 0 if cache is None else cache.get_seq_length(), x.shape[1]
        keys = torch.arange(past + new, device=x.device)
        real = torch.ones_like(keys)[None] if real is None else real
        if positions is None:
            positions = (real.long().cumsum(1) - 1).clamp(min=0)[:, past:]
        distance = keys[past:, None] - keys
        # Padding sees itself, so that no softmax is empty.
        causal = ((distance > 0) & real.bool()[:, None, None, :]) | (distance == 0)
        self.masks = {"full_attention": causal}  # [B, 1, T, S]
        if config.sliding_window:
            self.masks["sliding_attention"] = causal & (distance < config.sliding_window)
        self.rotations = {kind: config.rotation(kind, positions) for kind in self.masks}
        self.positions, self.cache, self.slot = positions, cache, -1
        self.anchors: Paths = {}

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Puts the cached ones in front. Each call of a pass has a slot of its own."""
        self.slot += 1
        if self.cache is not None:
            keys, values = self.cache.update(keys, values, self.slot)
        return keys, values


class Norm(nn.Module):
    """Normalises each run of `size` channels: a head, or the whole vector."""

    def __init__(self, config: Any, size: int, stream: bool = False, eps: float = 0) -> None:
        super().__init__()
        self.size, self.eps, self.offset = size, eps or config.rms_norm_eps, config.norm_offset
        self.centred = stream and config.norm_type == "layernorm"
        gain = torch.full([size], 1 - self.offset)
        self.weight = nn.Parameter(gain) if config.norm_weight else None
        self.bias = nn.Parameter(torch.zeros(size)) if config.norm_bias else None

    def forward(self, x: Tensor) -> Tensor:
        y = x.float().reshape(-1, self.size)
        if self.centred:
            y = y - y.mean(-1, keepdim=True)
        y = y * torch.rsqrt(y.square().mean(-1, keepdim=True) + self.eps)
        if self.weight is not None:
            y = y * (self.weight.float() + self.offset)
        if self.bias is not None:
            y = y + self.bias
        return y.to(x.dtype).view(x.shape)


def norm_if(wanted: bool, config: Any, size: int) -> nn.Module:
    return Norm(config, size) if wanted else nn.Identity()


def path_widths(config: Any) -> dict[str, int]:
    queries = config.num_attention_heads * config.head_dim
    keys = config.num_key_value_heads * config.head_dim
    return {"q": queries, "k": keys, "v": keys} | ({"g": queries} if config.attention_gate else {})


class Smear(nn.Module):
    """Adds a gated share of the previous token's embedding."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.gate = nn.Linear(config.smear_gate_size, 1, bias=False)
        self.scale = nn.Parameter(torch.zeros(1))

    def forward(self, e: Tensor, state: Pass) -> Tensor:
        history = state.extend(e[:, None], e[:, None, :, :1])[0][:, 0]
        previous = history.roll(1, 1)[:, -e.shape[1] :] * (state.positions[..., None] > 0)
        return e + self.scale * torch.sigmoid(self.gate(e[..., : self.gate.in_features])) * previous


class Attention(nn.Module):
    """Causal attention with its options. A subclass holds the projections under its names."""

    def __init__(self, config: Any, layer: int) -> None:
        super().__init__()
        self.config, self.widths = config, path_widths(config)
        self.interleaved = False  # whether the pairs that turn are neighbours
        windowed = "sliding_attention" if config.sliding_window else "full_attention"
        self.kind = config.layer_types[layer] if config.layer_types else windowed
        self.scale = (config.query_pre_attn_scalar or config.head_dim) ** -0.5
        if not config.scale_attn_weights:
            self.scale = 1.0
        if config.mup:
            self.scale = 1 / config.head_dim
        if config.scale_attn_by_inverse_layer_idx:
            self.scale /= layer + 1
        if config.attention_gate:
            self.g_proj = nn.Linear(config.hidden_size, self.widths["g"], bias=False)
        self.q_norm, self.k_norm = (
            norm_if(config.qk_norm != "none", config, self.norm_size(path)) for path in "qk"
        )
        self.out_norm = norm_if(config.attn_output_norm, config, config.hidden_size)

    def norm_size(self, path: str) -> int:
        return int(self.widths[path] if self.config.qk_norm == "full" else self.config.head_dim)

    def project(self, u: Tensor) -> tuple[Tensor, ...]:
        raise NotImplementedError

    def project_back(self, heads: Tensor) -> Tensor:
        raise NotImplementedError

    def clamped(self, paths: Paths) -> Paths:
        limit = self.config.clip_qkv
        return paths | {path: paths[path].clamp(-limit, limit) for path in "qkv" if limit}

    def normed(self, paths: Paths) -> Paths:
        return paths | {"q": self.q_norm(paths["q"]), "k": self.k_norm(paths["k"])}

    def prepare(self, paths: Paths, u: Tensor, state: Pass) -> Paths:
        """All that happens between the projections and the rotation."""
        return self.normed(self.clamped(paths))

    def rotate(self, x: Tensor, rotation: Tensor) -> Tensor:
        """Turns the first channels. It may reorder them, which changes no score."""
        (cos, sin), size = rotation, 2 * rotation.shape[-1]
        turning, rest = x[..., :size].float(), x[..., size:]
        a, b = (
            (turning[..., 0::2], turning[..., 1::2]) if self.interleaved else turning.chunk(2, -1)
        )
        return torch.cat([a * cos - b * sin, b * cos + a * sin, rest], -1).to(x.dtype)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
        k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
        rate = self.config.attention_dropout * self.training
        if self.config.attn_logit_softcapping is None:
            return nn.functional.scaled_dot_product_attention(q, k, v, mask, rate, scale=self.scale)
        scores = capped((q @ k.mT).float() * self.scale, self.config.attn_logit_softcapping)
        shares = scores.masked_fill(~mask, -torch.inf).softmax(-1)
        return nn.functional.dropout(shares, rate).to(v.dtype) @ v

    def forward(self, u: Tensor, state: Pass) -> Tensor:
        paths = dict(zip("qkv", self.project(u), strict=True))
        if self.config.attention_gate:
            paths["g"] = self.g_proj(u)
        paths = self.prepare(paths, u, state)
        by_head = (*u.shape[:2], -1, self.config.head_dim)
        q, k, v = (paths[path].reshape(by_head).transpose(1, 2) for path in "qkv")
        if (rotation := state.rotations[self.kind]) is not None:
            q, k = self.rotate(q, rotation), self.rotate(k, rotation)
        k, v = state.extend(k, v)
        heads = self.attend(q, k, v, state.masks[self.kind]).transpose(1, 2).flatten(2)
        if "g" in paths:
            heads = heads * paths["g"].sigmoid()
        return self.out_norm(self.project_back(heads))


class LatentAttention(Attention):
    """DeepSeek's: keys and values come from a narrow vector, and all heads share a rotary key."""

    def __init__(self, config: Any, layer: int, out_name: str, biases: tuple[bool, bool]) -> None:
        """`biases` are those of the projections into the narrow vectors, and of the output."""
        super().__init__(config, layer)
        self.interleaved, self.out_name = config.rope_interleave, out_name
        rope = config.rope_of("full_attention")
        gain = 1 + 0.1 * rope.get("mscale_all_dim", 0) * math.log(rope.get("factor", 1))
        self.scale *= gain**2
        width, heads, rank = config.hidden_size, config.num_attention_heads, config.kv_lora_rank
        if config.q_lora_rank is None:
            self.q_proj = nn.Linear(width, self.widths["q"], bias=False)
        else:
            self.q_a_proj = nn.Linear(width, config.q_lora_rank, biases[0])
            self.q_a_layernorm = Norm(config, config.q_lora_rank, eps=1e-6)
            self.q_b_proj = nn.Linear(config.q_lora_rank, self.widths["q"], bias=False)
        self.kv_a_proj_with_mqa = nn.Linear(width, rank + config.qk_rope_head_dim, biases[0])
        self.kv_a_layernorm = Norm(config, rank, eps=1e-6)
        per_head = config.qk_nope_head_dim + config.v_head_dim
        self.kv_b_proj = nn.Linear(rank, heads * per_head, bias=False)
        self.add_module(out_name, nn.Linear(heads * config.v_head_dim, width, biases[1]))

    def queries(self, u: Tensor) -> Tensor:
        in_one_step = self.config.q_lora_rank is None
        return (
            self.q_proj(u) if in_one_step else self.q_b_proj(self.q_a_layernorm(self.q_a_proj(u)))
        )

    def forward(self, u: Tensor, state: Pass) -> Tensor:
        config, rotation = self.config, state.rotations[self.kind]
        plain, rotary = config.qk_nope_head_dim, config.qk_rope_head_dim
        by_head = (*u.shape[:2], config.num_attention_heads, -1)
        q = self.queries(u).view(by_head).transpose(1, 2)
        q, q_turning = q[..., :plain], q[..., plain:]
        latent, k_turning = self.kv_a_proj_with_mqa(u).split([config.kv_lora_rank, rotary], -1)
        both = self.kv_b_proj(self.kv_a_layernorm(latent)).view(by_head).transpose(1, 2)
        k, v = both.split([plain, config.v_head_dim], -1)
        q = torch.cat([q, self.rotate(q_turning, rotation)], -1)
        k = torch.cat([k, self.rotate(k_turning[:, None], rotation).expand_as(q_turning)], -1)
        heads = self.attend(q, *state.extend(k, v), state.masks[self.kind])
        return self.out_norm(self.get_submodule(self.out_name)(heads.transpose(1, 2).flatten(2)))


class Mlp(nn.Module):
    """Under Llama's names."""

    def __init__(self, config: Any, inner: int, bias: bool = False, normed: bool = False) -> None:
        super().__init__()
        outer = config.hidden_size
        self.gate_proj = nn.Linear(outer, inner, bias) if config.mlp_gated else None
        self.up_proj = nn.Linear(outer, inner, bias)
        self.down_proj = nn.Linear(inner, outer, bias)
        self.act = ACT2FN[config.hidden_act]
        self.inner_norm = norm_if(normed, config, inner)

    def forward(self, u: Tensor) -> Tensor:
        up = self.up_proj(u)
        inner = self.act(self.gate_proj(u)) * up if self.gate_proj else self.act(up)
        return self.down_proj(self.inner_norm(inner))


def best(scores: Tensor, count: int) -> Tensor:
    """The indices of the largest in each row. Ties go to the lower one."""
    return scores.argsort(dim=-1, descending=True, stable=True)[:, :count]


class Router(nn.Module):
    e_score_correction_bias: Tensor

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.weight = nn.Parameter(0.02 * torch.randn(config.num_experts, config.hidden_size))
        bias = torch.zeros(config.num_experts, dtype=torch.float32) if config.router_bias else None
        self.register_buffer("e_score_correction_bias", bias)

    def forward(self, u: Tensor) -> tuple[Tensor, Tensor]:
        """The experts of each token, and their weights in fp32."""
        config = self.config
        logits = nn.functional.linear(u.float(), self.weight.float())
        scores = logits.softmax(-1) if config.scoring_func == "softmax" else logits.sigmoid()
        ranks = scores + self.e_score_correction_bias if config.router_bias else scores
        if config.n_group > 1:
            groups = ranks.view(len(ranks), config.n_group, -1)
            sums = groups.topk(2).values.sum(-1)
            shut = torch.full_like(sums, -torch.inf).scatter(1, best(sums, config.topk_group), 0)
            ranks = (groups + shut[..., None]).flatten(1)
        chosen = best(ranks, config.num_experts_per_tok)
        weights = scores.gather(1, chosen)
        if config.norm_topk_prob:
            weights = weights / (weights.sum(-1, keepdim=True) + 1e-20)
        return chosen, weights * config.routed_scaling_factor


class Experts(nn.Module):
    """Takes the place of an MLP. Nothing here balances the load."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        inner, shared = config.moe_intermediate_size, config.n_shared_experts
        self.gate = Router(config)
        self.experts = nn.ModuleList(Mlp(config, inner) for _ in range(config.num_experts))
        self.shared_experts = Mlp(config, shared * inner) if shared else None

    def forward(self, u: Tensor) -> Tensor:
        rows = u.flatten(0, 1)
        chosen, weights = self.gate(rows)
        total = torch.zeros_like(rows, dtype=torch.float32)
        for index in chosen.unique().tolist():
            tokens, slots = torch.where(chosen == index)
            outputs = self.experts[index](rows[tokens])
            total.index_add_(0, tokens, weights[tokens, slots, None] * outputs)
        routed = total.to(u.dtype).view(u.shape)
        return routed + self.shared_experts(u) if self.shared_experts else routed


class Block(nn.Module):
    def __init__(self, config: Any, norm_names: list[str]) -> None:
        super().__init__()
        self.config = config
        for name in norm_names:
            self.add_module(name, Norm(config, config.hidden_size, stream=True))
        self.norms = [self.get_submodule(name) for name in norm_names]

    def dropout(self, x: Tensor) -> Tensor:
        return nn.functional.dropout(x, self.config.residual_dropout, self.training)

    def add_branches(self, x: Tensor, *branches: Callable[[Tensor], Tensor]) -> Tensor:
        """Each branch has a norm before it, after it, or both: the same one, unless it has two."""
        position, each = self.config.norm_position, len(self.norms) // len(branches)
        for index, branch in enumerate(branches):
            norms = self.norms[index * each : (index + 1) * each]
            y = branch(x if position == "after" else norms[0](x))
            x = x + self.dropout(norms[-1](y) if each == 2 or position in ("after", "both") else y)
        return x


class CausalLM(PreTrainedModel, GenerationMixin):
    """A subclass has `lm_head`, and a body that takes embeddings to the final norm's output."""

    _supports_sdpa = True
    _keep_in_fp32_modules_strict: ClassVar = ["e_score_correction_bias"]

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        """`forward` makes the cache, whose slots are not one to a layer."""
        return False

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        position_ids: Tensor | None = None,
        past_key_values: Any = None,
        inputs_embeds: Tensor | None = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        logits_to_keep: int = 0,
        num_steps: int | None = None,
        **options: Any,
    ) -> Any:
        """`num_steps` is the number of iterations of a recurrent model."""
        config, mup = self.config, self.config.mup or {}
        e = self.get_input_embeddings()(input_ids) if inputs_embeds is None else inputs_embeds
        e = e * (config.embed_scale * mup.get("input_alpha", 1))
        if past_key_values is None and (not self.training if use_cache is None else use_cache):
            past_key_values = DynamicCache()
        state = Pass(config, e, attention_mask, position_ids, past_key_values)
        depth = {} if num_steps is None else {"num_steps": num_steps}
        x = self.base_model(e, state, **depth)[:, -logits_to_keep:]
        if mup:
            x = x * (mup.get("output_alpha", 1) * mup["base_width"] / config.hidden_size)
        logits = capped(self.lm_head(x), config.final_logit_softcapping)
        output = CausalLMOutputWithPast(logits=logits, past_key_values=past_key_values)
        if labels is not None:
            loss = self.loss_function(logits, labels, logits.shape[-1], **options)
            output = CausalLMOutputWithPast(loss=loss, **output)
        return output.to_tuple() if options.get("return_dict") is False else output
