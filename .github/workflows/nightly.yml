name: Nightly

# Never on pull requests: they would run a stranger's code on the self-hosted runner.
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      seed:
        description: The seed of a night to repeat; empty for a fresh one
        default: ""

permissions:
  contents: read

concurrency:
  group: nightly

jobs:
  tests:
    name: The harness's own tests on a GPU
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install tox
      - run: tox -e gpu-tests

  gpu:
    name: Cases on a GPU
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install tox

      - name: Fetch the previous night's results
        uses: actions/cache/restore@v4
        with:
          path: baseline.json
          key: nightly-results-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-results-

      - name: Run the cases
        # Ends before the job does, so that a slow night still uploads its reports.
        timeout-minutes: 225
        env:
          SEED: ${{ inputs.seed }}
        # `tox -e gpu` passes --cuda-backend=gpu, and so fails if there is no GPU.
        run: |
          flags=(--cuda-profile=nightly --cuda-time-budget=120 --junitxml=reports/junit.xml -v)
          if [[ -f baseline.json ]]; then flags+=(--cuda-baseline=baseline.json); fi
          if [[ -n "$SEED" ]]; then flags+=("--cuda-seed=$SEED"); fi
          exec tox -e gpu -- "${flags[@]}"

      - name: Write the step summary
        if: always()
        run: |
          if [[ -f reports/matrix.md ]]; then
            cat reports/matrix.md
          else
            echo "# CUDA cases: nothing was tested. The log has the cause."
          fi >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: nightly-reports-${{ github.run_attempt }}
          path: reports/

      # Against a night that was cut short, old failures would look new. A repeated night is not the latest.
      - name: Make a complete, fresh run the next baseline
        id: baseline
        if: always() && !inputs.seed && hashFiles('reports/results.json') != ''
        shell: python
        run: |
          import json, os, shutil

          with open("reports/results.json", encoding="utf-8") as results:
              complete = not json.load(results)["run"]["incomplete"]
          shutil.copy("reports/results.json", "baseline.json")
          with open(os.environ["GITHUB_OUTPUT"], "a") as output:
              print(f"complete={json.dumps(complete)}", file=output)

      - uses: actions/cache/save@v4
        if: always() && steps.baseline.outputs.complete == 'true'
        with:
          path: baseline.json
          key: nightly-results-${{ github.run_id }}-${{ github.run_attempt }}
