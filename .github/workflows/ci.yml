name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: ubuntu-22.04
            checks: .ci/run
            parts: web native
          - system: macos-15
            checks: ./dev test cpp cpp-wasm node proxy browser hosts package
            parts: native
    runs-on: ${{ matrix.system }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/gradlet
          key: ${{ matrix.system }}-${{ hashFiles('tools/environments/*') }}-${{ github.sha }}
          restore-keys: ${{ matrix.system }}-${{ hashFiles('tools/environments/*') }}-
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y debian-archive-keyring
      - run: ${{ matrix.checks }}
      - if: github.ref_type == 'tag'
        run: |
          test "$GITHUB_REF_NAME" = "v$(node -p "require('./package.json').version")"
          ./dev release ${{ matrix.parts }}
      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: build/release
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: release
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" release/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
