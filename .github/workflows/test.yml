name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", targets: test upstream oldest packages }
          - { os: ubuntu-24.04-arm, python: "3.13", targets: test }
          - { os: macos-latest, python: "3.13", targets: test }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # The banana data is not in the repository, and with CI=true its absence would be a failure.
      - run: CI=false make ${{ matrix.targets }}
