# The software that the tests take their expected values from, and the linters for the Python that drives it.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pytorch-cpu=2.13.0
  - onnx=1.22.0
  - numpy=2.4.6
  - ruff=0.16.9
  - mypy=2.3.0
