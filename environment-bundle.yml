# What `scripts/bundle` builds with. LibTorch comes from the wheel, and the large libraries are
# left out.
name: ingot-bundle
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler=2.0
  - sysroot_linux-64=2.28  # the oldest C library that the wheel runs on
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - cuda-version=13.0
  - cuda-nvcc=13.0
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
  - patchelf=0.19
  - python=3.12
  - pip
  - pyyaml=6.0
