# Runs a workflow template in your repository's CI. Copy it to .github/workflows/, and see docs/guides/pipelines/ci.md.
# Untested: actionlint accepts this file, but GitHub has not run it.
name: Hearth

on: [push, pull_request]

permissions:
  contents: read

env:
  # Set these two repository variables: the Git URL of Hearth's source, and the full hash of a commit in it.
  SOURCE: ${{ vars.HEARTH_GIT_URL }}
  COMMIT: ${{ vars.HEARTH_COMMIT }}
  # Your template, and the names in `hearth engines list` that it needs. Others are downloaded on every run.
  TEMPLATE: workflow.yaml
  ENGINES: spark-3.5

jobs:
  run:
    # The binary's cache key names this system too, since it is linked to its glibc.
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      # A branch or a tag can move, and the caches would not follow it.
      - name: Check the variables
        run: |
          if [[ -z $SOURCE || ! $COMMIT =~ ^[0-9a-f]{40}$ ]]; then
            echo "::error::Set the repository variables HEARTH_GIT_URL and HEARTH_COMMIT (a full hash)."
            exit 1
          fi

      # Each cache is saved before the template runs, so that a failing template does not lose it.
      - id: binary
        uses: actions/cache/restore@v4
        with:
          path: ~/.cargo/bin/hearth
          key: hearth-binary-ubuntu-24.04-${{ runner.arch }}-${{ env.COMMIT }}
      - name: Build Hearth
        if: steps.binary.outputs.cache-hit != 'true'
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$SOURCE" --rev "$COMMIT" hearth
      - if: steps.binary.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: ~/.cargo/bin/hearth
          key: ${{ steps.binary.outputs.cache-primary-key }}

      # The commit fixes every engine's contents. There are no restore-keys, since old layers would pile up.
      - id: engines
        uses: actions/cache/restore@v4
        with:
          path: ~/.cache/hearth
          key: hearth-engines-${{ runner.os }}-${{ runner.arch }}-${{ env.COMMIT }}-${{ env.ENGINES }}
      - name: Install the engines
        run: xargs hearth engines install <<< "$ENGINES"
      - if: steps.engines.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: ~/.cache/hearth
          key: ${{ steps.engines.outputs.cache-primary-key }}

      # Only initialization actions need this.
      - name: Allow user namespaces
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0

      - name: Run the template
        run: hearth run "$TEMPLATE"
