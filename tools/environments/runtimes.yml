# The other JavaScript runtimes that the package is tested on.
channels: [conda-forge, nodefaults]
dependencies:
  - bun=1.3.11
  - deno=2.8.0
