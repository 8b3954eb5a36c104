# environment.yml with LibTorch's CUDA build and the CUDA compiler; about 3 GB to download.
# `./ingot` creates this one where it finds an NVIDIA driver. Without a driver, installing it by
# hand needs CONDA_OVERRIDE_CUDA=13.0.
name: ingot-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler=2.0
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - cuda-version=13.0
  - cuda-nvcc=13.0
  - libtorch=2.10.*=cuda*
  - libcublas-dev  # these three only for headers that LibTorch's include
  - libcusolver-dev
  - libcusparse-dev
  - libhwy=1.4
  - fmt=12
  - cli11=2.7
  - yaml-cpp=0.8
  - nlohmann_json=3.12
  - simdjson=4.6
  - pcre2=10.47
  - libutf8proc=2.11
  - xxhash=0.8
  - gtest=1.18
  - openssl=3
  - zlib=1.3
  - zstd=1.5
  - libcurl=8
  - libparquet=24.*=*cpu
  - libsentencepiece=0.2
  - openmpi=5.0
