#!/usr/bin/env bash
# apt-install.sh PACKAGE..., as root. Debian starts a daemon when it is installed, and at every boot. The test bed runs
# private copies of its daemons, so this prevents the first and undoes the second. Existing services stay as they are.
set -euo pipefail
export PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 LC_ALL=C

readonly POLICY=/usr/sbin/policy-rc.d

# The links by which systemd and System V init start something at boot.
boot_links() {
  shopt -s nullglob
  printf '%s\n' /etc/systemd/system/*.{wants,requires}/* /etc/rc[2-5].d/S* | sort
}

restore() {
  local link
  rm -f "$POLICY"
  if [[ -e $POLICY.claimant || -L $POLICY.claimant ]]; then mv "$POLICY.claimant" "$POLICY"; fi
  comm -13 <(echo "$links_before") <(boot_links) | while read -r link; do
    [[ -L $link ]] || continue
    echo "dev: disabling $link" >&2
    case $link in
      /etc/rc*) update-rc.d "${link##*/S[0-9][0-9]}" disable >/dev/null 2>&1 ;;
      *) rm "$link" ;;
    esac
  done
}

[[ ! -e $POLICY.claimant ]] || {
  echo "dev: another install is running, or was killed; if so, move $POLICY.claimant back to $POLICY" >&2
  exit 2
}
links_before=$(boot_links)
if [[ -e $POLICY || -L $POLICY ]]; then mv "$POLICY" "$POLICY.claimant"; fi
trap restore EXIT
trap 'exit 130' INT TERM HUP
printf '#!/bin/sh\nexit 101\n' >"$POLICY"
chmod 755 "$POLICY"

apt-get update -qq
apt-get install -qq --no-install-recommends -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "$@" </dev/null >/dev/null
