# The conda package, for rattler-build. docs/install.md says how to use it.
# A test holds the versions to CMakeLists.txt and environment.yml.

context:
  git_url: ${{ env.get("INGOT_GIT_URL", default="") }}

package:
  name: ingot
  version: 0.1.0

source:
  - if: git_url
    then:
      git: ${{ git_url }}
      rev: ${{ env.get("INGOT_GIT_REV", default="HEAD") }}
    else:
      path: ../..

build:
  script:
    env:
      INGOT_CMAKE_ARGS: ${{ env.get("INGOT_CMAKE_ARGS", default="") }}
      INGOT_JOBS: ${{ env.get("INGOT_JOBS", default="") }}
    content:
      # rattler-build checks nothing out for the bare name of a branch.
      - >-
        test -f CMakeLists.txt ||
        { echo "no sources were fetched; give a branch as INGOT_GIT_REV=refs/heads/NAME"; exit 1; }
      # Under bare names, Open MPI is looked for in the program's own prefix.
      - >-
        cmake -S . -B build -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release
        -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_PREFIX_PATH="$PREFIX" -DINGOT_TESTS=OFF
        -DINGOT_MPI_LIBRARY:STRING="libmpi$SHLIB_EXT" -DINGOT_MPIRUN:STRING=mpirun
        $INGOT_CMAKE_ARGS
      - cmake --build build --parallel "${INGOT_JOBS:-$CPU_COUNT}"
      - cmake --install build
  prefix_detection:
    # All that is left of the prefix there is the names of LibTorch's headers, in messages.
    ignore_binary_files: true

requirements:
  build:
    - ${{ compiler("cxx") }}
    - if: linux
      then: sysroot_${{ target_platform }} 2.28.*
    - cxx-compiler 2.0.*
    - cmake 4.4.*
    - ninja 1.13.*
  host:
    - libtorch 2.13.* cpu*
    - onednn 3.13.* omp*
    - libhwy 1.4.*
    - fmt 12.*
    - cli11 2.7.*
    - yaml-cpp 0.8.*
    - nlohmann_json 3.12.*
    - simdjson 4.6.*
    - pcre2 10.47.*
    - libutf8proc 2.11.*
    - xxhash 0.8.*
    - openssl 3.*
    - zlib 1.3.*
    - zstd 1.5.*
    - libcurl 8.*
    - libparquet 25.* *cpu
    - libsentencepiece 0.2.*
    - openmpi 5.0.*
  # The host's packages add themselves, with their versions. These add the variants, and what
  # find_package(ingot) looks for.
  run:
    - libtorch * cpu*
    - onednn * omp*
    - libparquet * *cpu
    - ${{ pin_compatible("libarrow", upper_bound="x") }}
    - zlib

tests:
  - package_contents:
      bin: [ingot]
      include: [ingot/ingot.h]
      files:
        - lib/cmake/ingot/ingot-config.cmake
        - share/bash-completion/completions/ingot
  - script:
      - ingot --version

about:
  summary: Trains language models
  license: Apache-2.0
  license_file: LICENSE
