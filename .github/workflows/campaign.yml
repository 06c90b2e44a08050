# Asks language models for one round. It spends money, so it has no trigger but a maintainer's click.
name: Campaign

on:
  workflow_dispatch:
    inputs:
      round:
        description: The open round to enter
        required: true
      models:
        description: The file that lists the models
        default: campaigns/models.yaml
      calls:
        description: The most calls that it may make. Leave empty to see the number and spend nothing
        default: ""

permissions: {}

concurrency:
  group: campaign-${{ inputs.round }}

jobs:
  campaign:
    name: Ask, seal and log
    if: github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    runs-on: ubuntu-latest
    timeout-minutes: 360
    permissions:
      contents: write # push the log entry
      pull-requests: write # its sweep leaves receipts like any other
      pages: read # find the live site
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
      - name: Install this repository's generator, and what its models need
        run: |
          python -m pip install --quiet . 'openai>=2,<4'
          if [ -f campaigns/requirements.txt ]; then python -m pip install --quiet -r campaigns/requirements.txt; fi
      - name: Restore what an earlier run paid for
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .git/forecast-gym/campaigns
          key: campaign/${{ inputs.round }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: campaign/${{ inputs.round }}/
      - name: Ask every model, then seal
        id: campaign
        # Less than the job's limit, so that the journal is still saved.
        timeout-minutes: 330
        env:
          ROUND: ${{ inputs.round }}
          MODELS: ${{ inputs.models }}
          CALLS: ${{ inputs.calls }}
          FORECAST_GYM_JOURNAL_KEY: ${{ secrets.FORECAST_GYM_JOURNAL_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
          MODEL_KEY_1: ${{ secrets.MODEL_KEY_1 }}
          MODEL_KEY_2: ${{ secrets.MODEL_KEY_2 }}
          MODEL_KEY_3: ${{ secrets.MODEL_KEY_3 }}
        run: |
          if [ -n "$CALLS" ]; then word="--max-calls=$CALLS"; else word=--dry-run; fi
          exec forecast-gym campaign "$word" -- "$ROUND" "$MODELS"
      - name: Keep the journal, which is encrypted
        if: ${{ always() && inputs.calls != '' && steps.campaign.outcome != 'skipped' }}
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: .git/forecast-gym/campaigns
          key: campaign/${{ inputs.round }}/${{ github.run_id }}-${{ github.run_attempt }}
      - name: Log the whole batch in one entry
        id: sweep
        # One model's refusal fails the step above, and must not cost the others their round.
        if: ${{ !cancelled() && steps.campaign.outputs.sealed == 'true' }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: forecast-gym sweep --github
