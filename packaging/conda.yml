# Compiler and libraries for a machine on which you are not root. See docs/install.md.
name: mixtrace
channels: [conda-forge]
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - make
  - ninja
  - pkg-config
  - elfutils
  - fmt
  - libcapstone
  - libdeflate
  - rapidjson
  - liblzma-devel
  - libunwind
  - luajit
  - ncurses
  - python
  - xxhash
  - zlib
  - zstd
