# Keras and scikit-learn with their ONNX exporters, whose models the oracle suite trains beside them.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - tensorflow-cpu==2.21.0
      - keras==3.16.0
      - tf2onnx==1.17.0
      - scikit-learn==1.9.1
      - skl2onnx==1.20.0
      - onnx==1.22.0
      - numpy==2.4.6
