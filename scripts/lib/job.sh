# shellcheck shell=bash
# Sourced by every job, which ./dev runs from the root of the checkout.
set -euo pipefail

CACHE_DIR=$(realpath -m "${CLAIMANT_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/claimant}")
JOBS=${CLAIMANT_JOBS:-$(nproc)}
readonly CACHE_DIR JOBS

say() { printf 'dev: %s\n' "$*" >&2; }
die() {
  say "$@"
  exit 2
}

# Jobs may run side by side, as in CI, except while one installs or configures.
one_at_a_time() {
  {
    flock 9
    "$@" 9<&-
  } 9<.
}

# need_packages LIST... installs what is missing of the Debian packages in scripts/packages/LIST.txt.
need_packages() { one_at_a_time install_missing "$@"; }

install_missing() {
  local list package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    say "this is not Debian; assuming that you have the equivalent of scripts/packages/ for: $*"
    return
  fi
  for list in "$@"; do
    # shellcheck disable=SC2013  # Words are wanted, not lines.
    for package in $(sed 's/#.*//' "scripts/packages/$list.txt"); do
      [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: scripts/lib/apt-install.sh ${missing[*]}"
    as_root=(sudo)
  fi
  say "installing from Debian: ${missing[*]}"
  "${as_root[@]}" scripts/lib/apt-install.sh "${missing[@]}"
}

# Release, unless build/ has been configured otherwise.
configure() { one_at_a_time configure_if_stale; }

# Another job may be building there.
configure_if_stale() {
  local said
  if [[ -f build/build.ninja ]]; then
    said=$(ninja -C build build.ninja) || die "$said"
  else
    cmake -S . -B build -G Ninja --log-level=WARNING >/dev/null
  fi
}

build_programs() {
  local programs
  configure
  mapfile -t programs < <(ninja -C build -t targets all | sed -n 's|^\(bin/[^:]*\): CXX_EXECUTABLE.*|\1|p')
  ninja -C build -j "$JOBS" "${programs[@]}"
}

source scripts/lib/kubernetes-tools.sh
source scripts/lib/packaging-tools.sh
source scripts/lib/openstack.sh
