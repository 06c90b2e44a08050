# Enters each open round of a Forecast Gym once, by pull request. README.md lists its variables and its secret.
name: Enter

on:
  schedule:
    # Off the hour, when GitHub drops the fewest runs.
    - cron: "17 * * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: enter

jobs:
  enter:
    name: Enter the open rounds
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      PROPOSER: ${{ vars.PROPOSER }}
      SERIES: ${{ vars.SERIES }}
    steps:
      - name: Ask the gym's site whether anything is open
        id: site
        env:
          GYM_SITE: ${{ vars.GYM_SITE }}
        run: |
          : "${PROPOSER:?Set the variable PROPOSER}" "${GYM_SITE:?Set the variable GYM_SITE}"
          curl --fail --silent --show-error --location --output rounds.json "${GYM_SITE%/}/rounds.json"
          due=$(jq 'any(.rounds[];
              (.closes | fromdate) > now
              and (env.SERIES == "" or .series == env.SERIES)
              and all(.sealed_by[]; . != env.PROPOSER))' rounds.json)
          rm rounds.json
          echo "due=$due" >> "$GITHUB_OUTPUT"
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        if: steps.site.outputs.due == 'true'
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        if: steps.site.outputs.due == 'true'
        with:
          python-version: "3.12"
      - name: Clone the gym and install its generator
        if: steps.site.outputs.due == 'true'
        env:
          GYM: ${{ vars.GYM }}
        run: |
          if [ -f requirements.txt ]; then python -m pip install --quiet -r requirements.txt; fi
          git clone --quiet "$GITHUB_SERVER_URL/${GYM:?Set the variable GYM}" gym
          cd gym
          python -m pip install --quiet .
      # Each reveal leaves with its commit, in a time-locked envelope. A round with no time-lock is refused.
      - name: Forecast, seal and open the pull requests
        id: submit
        if: steps.site.outputs.due == 'true'
        env:
          GH_TOKEN: ${{ secrets.GYM_TOKEN }}
          FORECAST_GYM_TRUST: ${{ vars.FORECAST_GYM_TRUST }}
        run: |
          : "${GH_TOKEN:?Set the secret GYM_TOKEN}"
          forecast-gym -C gym submit --open-rounds --model ../model.py:forecast --as "$PROPOSER" ${SERIES:+--series "$SERIES"}
