"""The Llama of transformers, as most training scripts use it."""

from typing import Any

import torch
from transformers import AttentionInterface, LlamaConfig, LlamaForCausalLM, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from bench.shape import Shape


def config_fields(shape: Shape) -> dict[str, Any]:
    return {
        "vocab_size": shape.vocab_size,
        "hidden_size": shape.hidden_size,
        "intermediate_size": shape.intermediate_size,
        "num_hidden_layers": shape.num_hidden_layers,
        "num_attention_heads": shape.num_attention_heads,
        "num_key_value_heads": shape.num_key_value_heads,
        "tie_word_embeddings": shape.tie_word_embeddings,
        "max_position_embeddings": shape.seq_len,
        "use_cache": False,
    }


class MeanLoss(torch.nn.Module):
    """From tokens to their mean loss under a model."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = model
        # Compiled, "sdpa" builds a dense mask, so the kernel computes the masked half too.
        # The same function under a name with no mask builder gets is_causal=True in every mode.
        AttentionInterface.register("causal", sdpa_attention_forward)
        self.model.set_attn_implementation("causal")

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        loss: torch.Tensor = self.model(input_ids=tokens, labels=tokens).loss
        return loss


class Llama(MeanLoss):
    def __init__(self, shape: Shape) -> None:
        super().__init__(LlamaForCausalLM(LlamaConfig(**config_fields(shape))))
