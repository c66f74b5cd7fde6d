#!/usr/bin/env bash
# in_halves.sh PROGRAM [ARGUMENT...] runs both halves of a GoogleTest program at once, and prints one after the other.
# Stories mostly wait, for a sweep, a lease or the cloud, so this takes about half the time.
set -uo pipefail

second=$(mktemp)
trap 'rm -f "$second"' EXIT
export GTEST_TOTAL_SHARDS=2
status=0

GTEST_SHARD_INDEX=1 setpriv --pdeathsig KILL "$@" >"$second" 2>&1 &
GTEST_SHARD_INDEX=0 setpriv --pdeathsig KILL "$@" || status=$?
wait $! || status=$?
cat "$second"
exit "$status"
