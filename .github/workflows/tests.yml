name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  everything:
    name: Lint, manual and all tests
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run
      - name: Look for names that Windows or macOS lacks
        run: |
          .venv/bin/mypy --platform win32
          .venv/bin/mypy --platform darwin

  quick:
    name: ${{ matrix.os }}, ${{ matrix.versions }} versions
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: windows-latest, python: "3.11", versions: pinned, choice: -c constraints.txt}
          - {os: macos-latest, python: "3.11", versions: pinned, choice: -c constraints.txt}
          - {os: macos-15-intel, python: "3.13", versions: newest, choice: ""}
          - {os: ubuntu-latest, python: "3.11", versions: lowest, choice: --resolution lowest-direct}
          - {os: ubuntu-latest, python: "3.13", versions: Colab's, choice: -c tools/colab-versions.txt}
          - {os: ubuntu-latest, python: "3.13", versions: newest, choice: ""}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -c constraints.txt uv
      - run: python -m uv pip install --system ${{ matrix.choice }} -e ".[test]"
      - run: python -m pytest -m "not slow"
      - name: Kill commands, and look for the processes that they leave
        run: python -m pytest -m slow tests/execution/test_process_trees.py
      - run: bettifit demo
