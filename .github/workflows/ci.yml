name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.x"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        id: python
        with:
          python-version: ${{ matrix.python }}
          check-latest: true
      - run: python -m pip install 'uv>=0.9,<1'
      - run: uv sync --python "$PYTHON"
        env:
          PYTHON: ${{ steps.python.outputs.python-path }}
      - run: uv run --no-sync ruff check .
      - run: uv run --no-sync ruff format --check .
      - run: uv run --no-sync mypy
      - run: uv run --no-sync lint-imports
      - name: Take the lowest versions of the dependencies
        if: matrix.python == '3.11'
        run: uv pip install --upgrade --resolution lowest-direct -e '.[test]'
      - run: uv run --no-sync pytest -q
      - run: uv run --no-sync pytest -q -m packaging tests/test_packaging.py
