# What the benchmark of gradlet/tasks compares with. pyarrow also writes the tests' Parquet files.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pytorch-cpu=2.13.0
  - transformers=5.17.0
  - pillow
  - pip
  - pip:
      - scikit-learn==1.9.1
      - sentence-transformers==6.3.0
      - pyarrow==27.0.0
      - onnx==1.24.0
      - onnxruntime==1.32.0
