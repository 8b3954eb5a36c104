"""The real GPT-2. CI downloads it; elsewhere `hf download openai-community/gpt2` does."""

import os
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


def find():
    try:
        folder = snapshot_download(
            "openai-community/gpt2", allow_patterns=FILES, local_files_only=not os.environ.get("CI")
        )
    except OSError:
        return None
    return Path(folder) if all(Path(folder, name).exists() for name in FILES) else None


# Looked up on import, before the fixtures hide the user's cache and the hub.
FOLDER = find()
needs_gpt2 = pytest.mark.skipif(
    FOLDER is None, reason="openai-community/gpt2 is not in the Hugging Face cache"
)
