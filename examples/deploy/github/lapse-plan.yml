# Tests a pull request's policy, and plans it against snapshots of the hosts. The policy may be a stranger's, so this workflow has
# no secret and cannot write; lapse-comment.yml posts the result.
name: lapse plan

on:
  pull_request:
    paths: [lapse.toml]
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read

env:
  # The GitHub repository that publishes your lapse releases, and the tag to use.
  RELEASES: OWNER/REPOSITORY
  RELEASE: v0.3.0

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          # The merge commit, and the base branch as its first parent.
          fetch-depth: 2
          persist-credentials: false

      - name: Install lapse
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release download "$RELEASE" --repo "$RELEASES" --pattern 'lapse-*-x86_64-linux.tar.gz' --output - |
            tar -xz -C "$RUNNER_TEMP" --strip-components 1
          echo "$RUNNER_TEMP" >> "$GITHUB_PATH"

      - name: Plan
        run: |
          # The base branch's snapshots, so that a change cannot bring its own evidence.
          git archive HEAD^1 snapshots | tar -x -C "$RUNNER_TEMP"
          # Exit 3 means that something is unknown, which the comment shows.
          lapse plan --no-exec --against HEAD^1 --snapshot "$RUNNER_TEMP/snapshots" --format markdown > "$RUNNER_TEMP/plan.md" || [ $? = 3 ]

      # A plan that a guard refuses fails the check, and is still posted.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: lapse-plan
          path: ${{ runner.temp }}/plan.md
          retention-days: 1

      - name: Test
        if: ${{ !cancelled() }}
        run: lapse test

      # Fails on what is newly deleted or at risk, on any other warning and on what is unknown, until a reviewer adds the label.
      - name: Gate
        if: ${{ !contains(github.event.pull_request.labels.*.name, 'lapse-accepted') }}
        run: lapse plan --no-exec --against HEAD^1 --snapshot "$RUNNER_TEMP/snapshots" --deny-warnings --detailed-exitcode --quiet
