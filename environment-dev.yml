# What the tests, the linters and the benchmark need besides environment.yml.
# `./test`, `scripts/lint` and `bench/run` create this environment.
name: ingot-dev
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.13.*=cpu*
  - transformers=5.17
  - tokenizers=0.23
  - safetensors=0.8
  - sentencepiece=0.2
  - jinja2=3.1
  - pyarrow=25
  - datasets=5.0
  - numpy=2.5
  - pyyaml=6.0
  - types-pyyaml=6.0
  - pytest=9.1
  - ruff=0.16
  - mypy=1.20
  - clang-tools=22.1
  - clang-22=22.1  # holds the built-in headers that clang-tidy needs
  - compiler-rt22=22.1  # libFuzzer and the sanitizers
  - shellcheck=0.11
  - cxx-compiler=2.0  # torch.compile builds its kernels with it
  - pip
  - pip:
      - peft==0.22.*  # conda-forge's is several releases behind
      # conda-forge's builds of these need an older protobuf than its PyTorch does.
      - tensorboard==2.22.*
      - wandb==0.32.*
