# Compilers, build tools and C++ libraries.
channels: [conda-forge, nodefaults]
dependencies:
  - emscripten=4.0.9
  - clangxx=21.1.8
  - clang-tools=21.1.8
  - nodejs=26
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - libhwy=1.4.0
  - flatbuffers=25.12.19
  - doctest=2.5.2
