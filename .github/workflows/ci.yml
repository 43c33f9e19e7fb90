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
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - name: Keep napari.yaml a symbolic link on Windows
        run: git config --global core.symlinks true
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - name: Provide OpenGL on Windows
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - run: python run.py check
      - run: python run.py test
      - run: python run.py demo --no-viewer
