# Hugging Face's exporter, which needs an older transformers than the python environment has.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pytorch-cpu=2.13.0
  - numpy=2.4.6
  - pip
  - pip:
      - optimum-onnx==0.1.0
      - transformers==4.57.6
      - onnx==1.24.0
      - onnxruntime==1.32.0
