"""The same Llama in PyTorch alone, with its projections joined as hand-written trainers do."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.shape import Shape

NORM_EPS = 1e-6
ROPE_THETA = 10_000.0
INIT_DEVIATION = 0.02


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat((first * cos - second * sin, second * cos + first * sin), -1).type_as(x)


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.hidden_size
        self.heads = [shape.num_attention_heads, *2 * [shape.num_key_value_heads]]
        self.attention_norm = nn.RMSNorm(width, NORM_EPS)
        self.qkv = nn.Linear(width, sum(self.heads) * (width // self.heads[0]), bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.mlp_norm = nn.RMSNorm(width, NORM_EPS)
        self.gate_up = nn.Linear(width, 2 * shape.intermediate_size, bias=False)
        self.down = nn.Linear(shape.intermediate_size, width, bias=False)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        heads = self.qkv(self.attention_norm(x)).unflatten(-1, (sum(self.heads), -1))
        q, k, v = heads.transpose(1, 2).split(self.heads, 1)
        mixed = functional.scaled_dot_product_attention(
            rotate(q, cos, sin), rotate(k, cos, sin), v, is_causal=True, enable_gqa=True
        )
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        gate, up = self.gate_up(self.mlp_norm(x)).chunk(2, -1)
        branch: Tensor = self.down(functional.silu(gate) * up)
        return x + branch


class Llama(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.embedding = nn.Embedding(shape.vocab_size, shape.hidden_size)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.num_hidden_layers))
        self.norm = nn.RMSNorm(shape.hidden_size, NORM_EPS)
        self.head = nn.Linear(shape.hidden_size, shape.vocab_size, bias=False)
        if shape.tie_word_embeddings:
            self.head.weight = self.embedding.weight
        for matrix in (p for p in self.parameters() if p.dim() == 2):
            nn.init.normal_(matrix, std=INIT_DEVIATION)
        head_size = shape.hidden_size // shape.num_attention_heads
        frequencies = ROPE_THETA ** (-torch.arange(0, head_size, 2) / head_size)
        angles = torch.arange(shape.seq_len)[:, None] * frequencies
        self.cos, self.sin = angles.cos(), angles.sin()

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens)
        for block in self.blocks:
            x = block(x, self.cos, self.sin)
        return self.loss(x, tokens)

    def loss(self, x: Tensor, tokens: Tensor) -> Tensor:
        targets = functional.pad(tokens[:, 1:], (0, 1), value=-100)
        return functional.cross_entropy(self.head(self.norm(x)).flatten(0, 1), targets.flatten())
