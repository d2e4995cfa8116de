# The oldest compiler and CMake that the native library supports, which are Debian 12's. The install test uses them.
channels: [conda-forge, nodefaults]
dependencies:
  - gcc=12.2.0
  - gxx=12.2.0
  - cmake=3.25.1
  - pkg-config=0.29.2
