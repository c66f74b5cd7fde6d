#!/usr/bin/env bash
# Builds everything and runs the unit tests, then the end-to-end tests. Takes CTest's options, such as -R NAME.
source scripts/lib/job.sh

# More at once would starve the real services, on any number of cores: each has one worker.
readonly E2E_JOBS=2
selection=("$@")

run_ctest() { ctest --test-dir build --output-on-failure --no-tests=error "$@" "${selection[@]}"; }
count() { run_ctest --show-only "$@" | sed -n 's/^Total Tests: //p'; }

need_packages build testbed test openstack image buildah bundle deb
need_kubernetes_tools
need_helm3
configure
ninja -C build -j "$JOBS"

all=$(count) unit=$(count -L '^unit$') e2e=$(count -L '^e2e$')
((all > 0)) || die "no test matches: $*"
((unit + e2e == all)) || die 'every test needs the label unit or e2e, which claimant_test gives it'

if ((unit > 0)); then run_ctest -L '^unit$' -j "$JOBS"; fi
if ((e2e > 0)); then
  need_openstack
  run_ctest -L '^e2e$' -j "$E2E_JOBS"
fi
