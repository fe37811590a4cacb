# This workflow has never run on GitHub; it has only been checked with actionlint. README.md says
# where the tests have run.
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
    name: Tests, lint and types, ${{ matrix.title }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { title: usual torch, python: "3.12", torch: torch==2.13.0 }
          - { title: newest torch, python: "3.13", torch: torch } # which Slicer's PyTorch extension installs
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install PyTorch for the CPU
        # ./run keeps this build. PyPI's would bring several GB of CUDA libraries.
        run: |
          python -m venv .venv
          .venv/bin/python -m pip install --index-url https://download.pytorch.org/whl/cpu ${{ matrix.torch }}
          .venv/bin/python -c 'import torch; print(f"TORCH_VERSION={torch.__version__}")' >> "$GITHUB_ENV"
      - run: .ci/run

  platforms:
    name: Paths, files, the worker and training on ${{ matrix.title }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { title: Windows, os: windows-2025, torch: torch==2.12.1 } # as in .ci/wine
          - { title: macOS, os: macos-15, torch: torch==2.13.0 } # Apple silicon
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install --requirement .ci/platform-requirements.txt ${{ matrix.torch }}
      - run: python -m pytest -m platform

  slicer:
    name: Tests in 3D Slicer
    runs-on: ubuntu-24.04
    timeout-minutes: 60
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
            libsm6 libgl1-mesa-dri xvfb xauth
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
      - name: Run the tests inside the application
        # They use the packages that the self-test installed.
        run: |
          pipx install pytest
          MULTIMODALSEG_SLICER="$RUNNER_TEMP/slicer/Slicer" \
            xvfb-run --auto-servernum --server-args="-screen 0 1920x1080x24" pytest Testing/slicer_app
