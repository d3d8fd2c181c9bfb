# Builds and checks every package for a tag, and attaches them to a draft release.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    # The LLVM of later distributions calls functions that old glibcs lack.
    container:
      image: rust:1.95-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Check that the tag names the version
        run: test "v$(cargo pkgid | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make check-package
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/package
  try:
    needs: build
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: packages
      - uses: ./
        with:
          version: ${{ github.ref_name }}
          from: packages
      - run: scripts/install-packages glslang-tools spirv-tools
      - run: softlane doctor && softlane test tests/shaders
  draft:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: packages
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --repo "$GITHUB_REPOSITORY" packages/*
        env:
          GH_TOKEN: ${{ github.token }}
