name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os:
          - ubuntu-latest
          - ubuntu-24.04-arm
          - macos-15-intel
          - macos-latest
          - windows-latest
          - windows-11-arm
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Build the wheel
        shell: bash
        run: |
          python -m pip install "pip>=25.1"
          pip install --group packages
          bash .ci/wheel dist
      - name: Run the parity report from the wheel
        shell: bash
        run: |
          wheels=(dist/*.whl)
          pip install "${wheels[0]}[cli]"
          ferrofit parity
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}
          path: dist

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - run: pipx run "maturin>=1.9.4,<2" sdist --out dist
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist
