name: sanitizers

on:
  schedule:
    - cron: '17 3 * * 1'
  workflow_dispatch:

permissions:
  contents: read

jobs:
  run:
    strategy:
      fail-fast: false
      matrix:
        job: [sanitize address, sanitize thread, fuzz --seconds 600]
    runs-on: ubuntu-24.04
    # Privileged, because ThreadSanitizer may have to turn off address randomisation.
    container: {image: 'debian:12', options: --privileged}
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: ./dev ${{ matrix.job }}
      - if: failure() && startsWith(matrix.job, 'fuzz')
        uses: actions/upload-artifact@v4
        with:
          name: fuzz-findings
          path: |
            build-fuzz/*.log
            build-fuzz/*-crash-*
            build-fuzz/*-leak-*
            build-fuzz/*-oom-*
            build-fuzz/*-timeout-*
