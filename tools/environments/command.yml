# The libraries of the gradlet command.
channels: [conda-forge, nodefaults]
dependencies:
  - cli11=2.7.2
  - nlohmann_json=3.12.0
  - libzip=1.11.2
