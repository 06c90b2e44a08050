# The generator's own lint and tests. A gym made by `init` does not get this workflow.
name: Test

on:
  push:
    branches: [main]
    paths-ignore: ["ledger/**"]
  pull_request:
    paths-ignore: ["ledger/**"]
  workflow_dispatch:

permissions: {}

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: Lint and test
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        # The oldest that is supported, and the one that gyms run.
        python: ["3.11", "3.12"]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - name: Install an independent time-lock, and GitHub's description of its API
        run: | # zizmor: ignore[adhoc-packages] only tests use them, in a job that has no secret and cannot write
          npm install --silent --no-save --no-package-lock --ignore-scripts --prefix .tools \
            tlock-js@0.9.0 @octokit/openapi@24.0.0
      - name: Lint
        run: make lint
      - name: Test
        run: make test
