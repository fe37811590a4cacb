# This workflow has not yet run. It was written from Slicer's source and manual, and checked with actionlint.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  checks:
    name: Tests, lint and types
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install PyTorch for the CPU
        # ./run keeps this build. PyPI's would bring several GB of CUDA libraries.
        run: |
          python -m venv .venv
          .venv/bin/python -m pip install --index-url https://download.pytorch.org/whl/cpu torch==2.13.0
      - run: .ci/run

  slicer:
    name: Self-test in 3D Slicer
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    defaults:
      run:
        shell: bash # with pipefail
    env:
      SLICER_VERSION: "5.12" # the download server gives its latest stable patch
    steps:
      - uses: actions/checkout@v5
      - name: Install Slicer's system libraries and a virtual display
        run: |
          sudo apt-get update
          sudo apt-get install -y libglu1-mesa libpulse-mainloop-glib0 libnss3 libasound2t64 qt5dxcb-plugin \
            libsm6 xvfb xauth
      - name: Download Slicer
        # Slicer keeps its packages and settings in its own folder, which must be writable.
        run: |
          curl --fail --silent --show-error --location --retry 3 --output "$RUNNER_TEMP/slicer.tar.gz" \
            "https://download.slicer.org/download?os=linux&stability=release&version=$SLICER_VERSION"
          mkdir "$RUNNER_TEMP/slicer"
          tar -xzf "$RUNNER_TEMP/slicer.tar.gz" -C "$RUNNER_TEMP/slicer" --strip-components=1
      - name: Install PyTorch for the CPU
        # In place of the PyTorch extension. The module installs its other packages itself.
        run: |
          "$RUNNER_TEMP/slicer/bin/PythonSlicer" -m pip install \
            --index-url https://download.pytorch.org/whl/cpu torch==2.13.0
      - name: Run the self-test
        # Not --testing, under which Slicer installs no packages.
        run: |
          xvfb-run --auto-servernum "$RUNNER_TEMP/slicer/Slicer" --no-splash --no-main-window \
            --additional-module-path "$PWD/MultiModalSeg" \
            --python-script "$PWD/MultiModalSeg/Scripts/self_test.py" --install-packages
