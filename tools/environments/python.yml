# The software that the tests take their expected values from and that exports the examples' models,
# and the linters for the Python that drives it.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pytorch-cpu=2.13.0
  - torchvision=0.28.0
  - transformers=5.17.0
  - timm=1.0.27
  - numpy=2.4.6
  - ruff=0.16.9
  - mypy=2.3.0
  - pip
  - pip:
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - onnxscript==0.7.2
      - onnx-ir==1.2.0
      - peft==0.22.0
      - onnxruntime-genai==0.18.0
