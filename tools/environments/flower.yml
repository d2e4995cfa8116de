# A Flower server with a reverse proxy, for the federated example and its tests.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - numpy=2.4.6
  - caddy=2.11.2
  - pip
  - pip:
      - flwr==1.42.0
      - onnx==1.22.0
