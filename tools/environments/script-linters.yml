# The linters of the GitHub workflow and of the shell scripts.
channels: [conda-forge, nodefaults]
dependencies:
  - actionlint=1.7.12
  - shellcheck=0.11.0
