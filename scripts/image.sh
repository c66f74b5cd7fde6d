#!/usr/bin/env bash
# Makes and checks build/image/claimant.tar, an OCI image. Options: --binary FILE, --name NAME:TAG, --output FILE.
source scripts/lib/job.sh

binary='' name='' output=build/image/claimant.tar
while (($# > 0)); do
  [[ $# -gt 1 && $1 =~ ^--(binary|name|output)$ ]] ||
    die 'usage: ./dev image [--binary FILE] [--name NAME:TAG] [--output FILE]'
  printf -v "${1#--}" %s "$2"
  shift 2
done

command -v dpkg-query >/dev/null || die "the image's libraries and licences come from Debian: run this on it, or in it"
need_packages build image
# Docker only when asked for: its client is often there without an engine.
tool=${CLAIMANT_IMAGE_TOOL:-$(type -P buildah || type -P podman || true)}
if [[ -z $tool ]]; then need_packages buildah && tool=buildah; fi
if [[ -z $binary ]]; then
  configure
  ninja -C build -j "$JOBS" bin/claimant
  binary=build/bin/claimant
fi
[[ -f $binary && -x $binary ]] || die "--binary: $binary is not a program"
version=$(sed -n 's/^appVersion: //p' helm/claimant/Chart.yaml)
name=${name:-claimant:$version}

work=$(mktemp -d -t claimant-image.XXXXXX)
trap 'rm -rf "$work"' EXIT
# A failure must not leave an earlier image to be taken for this one.
rm -f "$output"
helm/image/stage.sh "$binary" "$work/context/root"

build=(--quiet --file helm/image/Containerfile --iidfile "$work/id" --label org.opencontainers.image.title=claimant
  --label "org.opencontainers.image.version=$version" --label org.opencontainers.image.url=https://claimant.dev)
case ${tool##*/} in
  buildah | podman)
    # Storage of its own, which needs no mounts and leaves nothing behind. A fixed time makes the image reproducible.
    engine=("$tool" --root "$work/storage" --runroot "$work/run" --storage-driver vfs)
    "${engine[@]}" build --isolation chroot --timestamp "${SOURCE_DATE_EPOCH:-0}" "${build[@]}" "$work/context" >/dev/null
    "${engine[@]}" push --quiet "$(<"$work/id")" "oci-archive:$work/image.tar:$name"
    "${engine[@]}" rmi --all >/dev/null
    ;;
  docker)
    "$tool" build "${build[@]}" --tag "$name" "$work/context" >/dev/null
    "$tool" save --output "$work/image.tar" "$name"
    "$tool" rmi "$name" >/dev/null
    ;;
  *) die "CLAIMANT_IMAGE_TOOL: $tool is not buildah, podman or docker" ;;
esac

helm/image/unpack.sh "$work/image.tar" "$work/unpacked"
helm/image/check.sh "$work/unpacked"
install -D -m 644 "$work/image.tar" "$output"
say "made $output; push it with: skopeo copy oci-archive:$output docker://REGISTRY/claimant:$version"
