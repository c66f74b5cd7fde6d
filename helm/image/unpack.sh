#!/usr/bin/env bash
# unpack.sh ARCHIVE DIR unpacks a saved image of ours into DIR/root, and its configuration into DIR/config.json.
set -euo pipefail
umask 022
archive=$1 dir=$2

member() { tar -xOf "$archive" "$1"; }
blob() { member "blobs/${1/://}"; }

manifest=$(member index.json)
# Docker puts a second index before the manifest.
while digest=$(jq -er '.manifests[0].digest' <<<"$manifest"); do manifest=$(blob "$digest"); done

mkdir -p "$dir/root"
blob "$(jq -r .config.digest <<<"$manifest")" | jq .config >"$dir/config.json"
for layer in $(jq -r '.layers[].digest' <<<"$manifest"); do
  blob "$layer" | gzip -dcf | tar -x --no-same-owner -C "$dir/root"
done
