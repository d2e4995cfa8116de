# Emscripten's package pins a Binaryen that is too old to link at -O3, so a newer one lives apart from it.
channels: [conda-forge, nodefaults]
dependencies:
  - binaryen=121
