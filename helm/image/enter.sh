#!/usr/bin/env bash
# enter.sh ROOT [NAME=VALUE...] /PROGRAM [ARGUMENT...] runs a program as a restricted pod would: with only the files
# in ROOT, which it cannot write, only that environment, and as a user who has no name. If ROOT has a folder
# proc, that is mounted.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

# From the range that OpenShift gives a namespace.
readonly STRANGER=1000680000

if [[ $1 == --in-namespace ]]; then
  mount --bind -o ro "$3" "$3"
  if [[ -d $3/proc ]]; then mount --rbind /proc "$3/proc"; fi
  real_user=$2
  shift 2
elif ((EUID != 0)); then
  exec unshare --map-root-user --mount "$0" --in-namespace "$EUID" "$@"
elif unshare --mount true 2>/dev/null; then
  exec unshare --mount "$0" --in-namespace 0 "$@"
else
  # Nothing can be mounted here. The files are root's, so the stranger still cannot write.
  real_user=0
fi

root=$1 environment=()
shift
while [[ $1 != /* ]]; do environment+=("$1") && shift; done

if ((real_user == 0)); then
  exec env -i "${environment[@]}" "$(command -v chroot)" --userspec="$STRANGER:0" --groups= "$root" "$@"
fi
exec env -i "${environment[@]}" "$(command -v unshare)" --map-user="$STRANGER" --map-group=0 --root="$root" "$@"
