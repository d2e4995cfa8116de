# From version 22 on, clang-tidy leaves system headers out of its search, which was most of its time. Clang is here for
# its own headers.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22.1.0
  - clang=22.1.0
