# ONNX Runtime's own generator of training artifacts, which needs an onnx of its time. For fixtures and the benchmark.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pytorch-cpu=2.13.0
  - numpy=1.26.4
  - pip
  - pip:
      - onnxruntime-training-cpu==1.19.2
      - onnx==1.16.2
      - protobuf==4.25.8
