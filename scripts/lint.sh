#!/usr/bin/env bash
# Checks format, clang-tidy, shell scripts, workflows, Python and the reference. With --fix, formats the C++ first.
source scripts/lib/job.sh

case $* in
  '') format=(--dry-run --Werror) ;;
  --fix) format=(-i) ;;
  *) die 'usage: ./dev lint [--fix]' ;;
esac
need_packages build lint docs
need_actionlint
configure
# From here on, use only the processor time that other jobs leave. Earlier, they would wait for this one's lock.
renice -n 19 -p $$ >/dev/null

failed=()
# check PATTERN... -- COMMAND... runs COMMAND on the matching files that Git tracks or would add.
check() {
  local patterns=() files=() file listed
  while [[ $1 != -- ]]; do patterns+=("$1") && shift; done
  shift
  listed=$(git ls-files --cached --others --exclude-standard -- "${patterns[@]}")
  while read -r file; do [[ ! -f $file ]] || files+=("$file"); done <<<"$listed"
  say "${1##*/}: ${#files[@]} files"
  "$@" "${files[@]}" || failed+=("${1##*/}")
}

check '*.cc' '*.h' -- clang-format-22 "${format[@]}"
check '*.sh' dev .ci/run -- shellcheck --external-sources
check '.github/workflows/*.yaml' -- actionlint
check '*.py' -- flake8
check '*.py' -- mypy
check 'crds/*.yaml' -- scripts/lib/reference.py --check
check '*.cc' -- scripts/lib/tidy.py --build build --memory "$CACHE_DIR/tidy" --jobs "$JOBS"

if ((${#failed[@]} > 0)); then
  say "failed: ${failed[*]}"
  exit 1
fi
say 'lint passed'
