"""A shape file: the part of an ingot run file that both sides can honour."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from bench.errors import BenchError

SHAPE_FOLDER = Path(__file__).parent / "shapes"
STANDARD_SHAPES = ("tiny", "small", "long", "135m")
GPU_SHAPES = ("gpt2", "qwen")

_SIZES = (
    "model.vocab_size",
    "model.hidden_size",
    "model.intermediate_size",
    "model.num_hidden_layers",
    "model.num_attention_heads",
    "model.num_key_value_heads",
    "train.seq_len",
    "train.batch_size",
)
_TIED = "model.tie_word_embeddings"
_FIXED = {"model.arch": "llama", "optim.name": "adamw"}


@dataclass(frozen=True)
class Shape:
    path: Path
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    seq_len: int
    batch_size: int
    tie_word_embeddings: bool

    @classmethod
    def load(cls, name_or_path: str) -> Self:
        """Reads a shape. Every size must be given, as the two sides have different defaults."""
        path = SHAPE_FOLDER / f"{name_or_path}.yaml"
        if name_or_path not in STANDARD_SHAPES + GPU_SHAPES:
            path = Path(name_or_path)
        keys = _read_keys(path)
        for key, value in keys.items():
            if key not in (*_SIZES, _TIED) and (key, value) not in _FIXED.items():
                raise BenchError(f"{path}: {key}: PyTorch's side cannot match {value!r}; remove it")
        for key in _SIZES:
            if type(keys.get(key)) is not int or keys[key] < 1:
                raise BenchError(f"{path}: {key}: give a positive whole number, in digits")
        if not isinstance(keys.get(_TIED), bool):
            raise BenchError(f"{path}: {_TIED}: give true or false")
        return cls(path, **{key.partition(".")[2]: keys[key] for key in (*_SIZES, _TIED)})

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def tokens_per_step(self) -> int:
        return self.batch_size * self.seq_len

    @property
    def flops_per_step(self) -> int:
        """Matrix products, forward and backward, with causal attention counted at half."""
        width = self.hidden_size
        kv_width = width // self.num_attention_heads * self.num_key_value_heads
        block = width * (2 * width + 2 * kv_width + 3 * self.intermediate_size + self.seq_len)
        return 6 * self.tokens_per_step * (self.num_hidden_layers * block + width * self.vocab_size)


def _read_keys(path: Path) -> dict[str, Any]:
    try:
        sections = yaml.safe_load(path.read_bytes())
    except OSError as error:
        names = ", ".join(STANDARD_SHAPES + GPU_SHAPES)
        raise BenchError(f"{path}: {error.strerror}; give a shape file or one of {names}") from None
    except yaml.YAMLError as error:
        raise BenchError(f"{path}: {error}") from None
    if not isinstance(sections, dict) or not all(isinstance(s, dict) for s in sections.values()):
        raise BenchError(f"{path}: expected sections like those of {SHAPE_FOLDER / 'tiny.yaml'}")
    return {
        f"{name}.{key}": value for name, keys in sections.items() for key, value in keys.items()
    }
