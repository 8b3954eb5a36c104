# Everything that ingot needs to build and run. `./ingot` creates this environment.
name: ingot
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler=2.0
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - libtorch=2.13.*=cpu*
  - onednn=3.13.*=omp*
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
  - libparquet=25.*=*cpu
  - libsentencepiece=0.2
  - openmpi=5.0
