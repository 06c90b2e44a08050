# The one writer of the ledger. It runs only the default branch's code, and reads pull requests as data.
name: Sweep

on: # zizmor: ignore[dangerous-triggers] nothing of the triggering run is used: no artifact, ref or text
  workflow_run:
    workflows: [Check]
    types: [completed]
  schedule:
    # Off the hour, when GitHub drops the fewest runs.
    - cron: "7,22,37,52 * * * *"
  push:
  workflow_dispatch:

permissions: {}

concurrency:
  # A newer run replaces a waiting one, which loses nothing: every run does all outstanding work.
  group: sweep-${{ github.ref }}

jobs:
  sweep:
    name: Sweep and build
    if: github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # push the log entry
      pull-requests: write # leave receipts
      pages: read # find the live site
    outputs:
      built: ${{ steps.upload.outcome == 'success' }}
    env:
      FORECAST_GYM_TRUST: ${{ vars.FORECAST_GYM_TRUST }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: pyproject.toml
      - name: Install this repository's generator
        run: python -m pip install --quiet .
      - name: Sweep
        id: sweep
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: forecast-gym sweep --github
      - name: Build
        id: build
        # A refused file fails the step above, and must not hold back the site.
        if: ${{ !cancelled() && steps.sweep.outputs.publish == 'true' }}
        run: forecast-gym build
      - uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        id: upload
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        with:
          path: _site

  deploy:
    name: Deploy
    # In this run, because a push made with the workflow's token starts no other.
    needs: sweep
    if: ${{ !cancelled() && needs.sweep.outputs.built == 'true' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write # publish the site
      id-token: write # prove to Pages where the artifact came from
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
        id: deploy
