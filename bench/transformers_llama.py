"""The Llama of transformers, as most training scripts use it."""

import torch
from transformers import AttentionInterface, LlamaConfig, LlamaForCausalLM
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from bench.shape import Shape


class Llama(torch.nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        config = LlamaConfig(
            vocab_size=shape.vocab_size,
            hidden_size=shape.hidden_size,
            intermediate_size=shape.intermediate_size,
            num_hidden_layers=shape.num_hidden_layers,
            num_attention_heads=shape.num_attention_heads,
            num_key_value_heads=shape.num_key_value_heads,
            tie_word_embeddings=shape.tie_word_embeddings,
            max_position_embeddings=shape.seq_len,
            use_cache=False,
        )
        self.model = LlamaForCausalLM(config)
        # Compiled, "sdpa" builds a dense mask, so the kernel computes the masked half too.
        # The same function under a name with no mask builder gets is_causal=True in every mode.
        AttentionInterface.register("causal", sdpa_attention_forward)
        self.model.set_attn_implementation("causal")

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        loss: torch.Tensor = self.model(input_ids=tokens, labels=tokens).loss
        return loss
