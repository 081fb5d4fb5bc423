name: statekeep
channels:
  - conda-forge
dependencies:
  # Toolchain
  - gcc=14
  - gxx=14
  - sysroot_linux-64=2.28  # ./dev takes the one of the machine that it runs on
  - cmake
  - ninja
  - ccache
  - pkg-config
  - clang=22.1.0
  - clang-tools=22.1.0
  # Libraries
  - rocksdb=11.8.1
  - libarrow=25
  - libparquet=25
  - lz4-c
  - zstd
  - snappy
  - zlib
  - xxhash
  - libcrc32c
  - nlohmann_json
  - cli11
  - fmt
  - libutf8proc
  - libabseil
  - libcurl
  - openssl
  - aws-sdk-cpp
  - azure-identity-cpp
  - azure-storage-blobs-cpp
  # The Python package
  - python=3.12
  - nanobind
  - scikit-build-core
  - pip
  - wheel
  - patchelf
  # The Spark provider
  - openjdk=17
  - maven
  # Tests and linters
  - gtest
  - gmock
  - minio-server
  - pyarrow
  - pandas
  - polars
  - python-duckdb
  - pytest
  - pytest-xdist
  - ruff
  - mypy
  - shellcheck
