# Checked with actionlint, but not yet run on GitHub. .ci/run holds the checks that need real data.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint-and-test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Install the programs that tests run against
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends \
            gstreamer1.0-plugins-base gstreamer1.0-plugins-good gstreamer1.0-tools mosquitto
          "$CONDA/bin/conda" create -q -y -p "$RUNNER_TEMP/tools" \
            --override-channels -c conda-forge mediamtx
          sudo ln -s "$RUNNER_TEMP/tools/bin/mediamtx" /usr/local/bin/
      - name: Install PyTorch for the CPU, since the CUDA build would fill the runner's disk
        run: |
          python -m venv .venv
          .venv/bin/pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu
      - run: make lint
      - run: make test

  wheels:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm] # x86-64 and aarch64
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build and test a wheel for each Python, as pyproject.toml says
        run: pipx run --spec 'cibuildwheel>=3.2,<4' cibuildwheel --output-dir wheelhouse
      - uses: actions/upload-artifact@v5
        with:
          name: wheels-${{ matrix.runner }}
          path: wheelhouse/*.whl
          if-no-files-found: error
