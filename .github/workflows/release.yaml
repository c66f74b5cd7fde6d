# A tag such as v0.1.0 is tested, built, published as a candidate, upgraded to, and only then made stable.
# Needs the variables REGISTRY (host/path), REGISTRY_USER and OPM_IMAGE, and the secret REGISTRY_PASSWORD.
name: release

on:
  push:
    tags: ['v[0-9]+.[0-9]+.[0-9]+']

permissions:
  contents: read

# Each release extends the catalog of the one before.
concurrency: release

env:
  REGISTRY: ${{ vars.REGISTRY }}
  OPM_IMAGE: ${{ vars.OPM_IMAGE }}

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  image:
    runs-on: ubuntu-24.04
    container: {image: 'debian:12', options: --privileged}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the chart's version
        run: |
          grep -Fx "appVersion: ${GITHUB_REF_NAME#v}" helm/claimant/Chart.yaml
          grep -Fx "version: ${GITHUB_REF_NAME#v}" helm/claimant/Chart.yaml
      - name: Build the image, and check that it starts from its own files
        run: ./dev image --output dist/image.tar
      - uses: actions/upload-artifact@v4
        with: {name: image, path: dist/image.tar}

  candidate:
    needs: [test, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: image, path: dist}
      - run: .github/release.sh candidate
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
      - uses: actions/upload-artifact@v4
        with: {name: candidate, path: dist}

  upgrade:
    needs: candidate
    runs-on: ubuntu-24.04
    container: {image: 'debian:12', options: --privileged}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: candidate, path: dist}
      - name: Upgrade from the latest stable release with live claims, roll back and uninstall
        run: |
          export CLAIMANT_IMAGE=dist/image.tar
          # The first release has none before it, and upgrades from itself.
          if [[ -d dist/stable ]]; then
            export CLAIMANT_PREVIOUS_IMAGE=dist/stable/image.tar CLAIMANT_PREVIOUS_CHART=dist/stable/chart.tgz
          fi
          ./dev test -R '^packaging$'

  stable:
    needs: upgrade
    runs-on: ubuntu-24.04
    # Give this environment a wait or a reviewer, to let a candidate soak.
    environment: stable
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: candidate, path: dist}
      - run: .github/release.sh stable
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
