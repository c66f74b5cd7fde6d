#!/usr/bin/env bash
# Fuzzes the parsers with libFuzzer, under ASan and UBSan. Takes [--seconds N] [TARGET...]; 60 s each by default.
source scripts/lib/job.sh
source scripts/lib/instrumented.sh

readonly BUILD=build-fuzz SEEDS=e2e/fuzz/seeds
seconds=60
if [[ ${1:-} == --seconds ]]; then
  [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die 'usage: ./dev fuzz [--seconds N] [TARGET...]'
  seconds=$2
  shift 2
fi
mapfile -t known < <(ls "$SEEDS")
(($# > 0)) || set -- "${known[@]}"
for target; do
  [[ " ${known[*]} " == *" $target "* ]] || die "there is no target \"$target\"; there are: ${known[*]}"
done

configure_instrumented "$BUILD" '-O1 -fsanitize=fuzzer-no-link,address,undefined' -DCLAIMANT_FUZZ=ON
ninja -C "$BUILD" -j "$JOBS" claimant-fuzz

# The corpus grows from run to run.
fuzz() {
  local log=$BUILD/$1.log
  mkdir -p "$BUILD/corpus/$1"
  if CLAIMANT_FUZZ_TARGET=$1 "$BUILD/bin/claimant-fuzz" -max_total_time="$seconds" -max_len=4096 -timeout=60 \
    -artifact_prefix="$BUILD/$1-" "$BUILD/corpus/$1" "$SEEDS/$1" >"$log" 2>&1; then
    say "$1: $(tail -n 1 "$log")"
  else
    tail -n 60 "$log" >&2
    say "$1 FAILED. To replay it: CLAIMANT_FUZZ_TARGET=$1 $BUILD/bin/claimant-fuzz FILE"
    return 1
  fi
}

export -f fuzz say
export BUILD SEEDS seconds
# shellcheck disable=SC2016  # The inner shell expands it.
printf '%s\n' "$@" | xargs -n 1 -P "$JOBS" bash -c 'fuzz "$1"' fuzz || exit 1
