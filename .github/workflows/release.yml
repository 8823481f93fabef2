# Builds and tests each platform's packages. A version's tag also drafts a release with them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  CARGO_INCREMENTAL: "0"

jobs:
  package:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
          - { target: aarch64-pc-windows-msvc, runner: windows-11-arm }
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the tools
        run: |
          rustup toolchain install --profile minimal "1.95.0-$TARGET"
          rustup default "1.95.0-$TARGET"
          python3 -m pip install 'maturin==1.12.*' uv
      - name: Install Zig
        if: runner.os == 'Linux'
        run: |
          python3 -m pip install 'ziglang==0.15.*'
          python3 -c 'import ziglang; print(ziglang.__path__[0])' >>"$GITHUB_PATH"
      - name: Check that the tag is this version's
        if: github.ref_type == 'tag'
        run: test "v$(cargo pkgid --package clawmcp | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: cargo test --locked --workspace
      - name: Build the packages, install each and run the smoke test on it
        run: cargo xtask install-check prebuilt
      - name: Build and test the images
        if: runner.os == 'Linux'
        run: |
          cargo xtask install-check image
          docker build --tag clawmcp target/dist/image
          docker build --tag clawmcp:runtimes --target runtimes target/dist/image
          docker run --rm --entrypoint sh clawmcp:runtimes -c 'npx --version && uvx --version && /clawmcp --version'
          docker save clawmcp:latest clawmcp:runtimes | gzip >"target/dist/clawmcp-images-$TARGET.tar.gz"
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.target }}
          if-no-files-found: error
          path: |
            target/dist/*
            !target/dist/image

  draft:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          path: built
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        # Every platform packs the npm launcher. Linux comes last, so its copy is the one that stays.
        run: |
          mkdir dist
          for platform in built/*; do cp "$platform"/* dist/; done
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." dist/*
