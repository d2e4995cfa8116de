# The oldest Node that the package supports. It has no relaxed SIMD.
channels: [conda-forge, nodefaults]
dependencies:
  - nodejs=20
