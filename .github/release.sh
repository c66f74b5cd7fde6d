#!/usr/bin/env bash
# release.sh candidate|stable: the two steps of workflows/release.yaml that publish. The first starts from the checked
# dist/image.tar, and leaves in dist/ what the upgrade test and the second need.
set -euo pipefail
shopt -s inherit_errexit

readonly TAG=${GITHUB_REF_NAME:?} VERSION=${GITHUB_REF_NAME#v} IMAGE=${REGISTRY:?}/claimant

# push DIR NAME [OPTION...] builds and pushes an image, and prints its name by digest.
push() {
  buildah build --quiet --tag "$2" "${@:3}" "$1" >&2
  buildah push --quiet --digestfile build/digest "$2" >&2
  echo "${2%:*}@$(<build/digest)"
}

# latest FLAG... prints the tag of the newest release, if there is one.
latest() { gh release list --exclude-drafts "$@" --limit 1 --json tagName --jq '.[].tagName'; }

# publish_catalog CHANNEL [OPTION...]
publish_catalog() {
  ./dev bundle --channel "$1" --image "$(<dist/image.txt)" --bundle-image "$(<dist/bundle.txt)" "${@:2}"
  cp build/olm/catalog/claimant/catalog.yaml dist/catalog.yaml
  push build/olm/catalog "$IMAGE-catalog:latest" --build-arg "OPM_IMAGE=${OPM_IMAGE:?}"
}

candidate() {
  local newest stable digest previous=()
  newest=$(latest)
  stable=$(latest --exclude-pre-releases)
  if [[ -n $newest ]]; then
    gh release download "$newest" --pattern catalog.yaml --dir dist
    previous=(--previous dist/catalog.yaml)
  fi
  if [[ -n $stable ]]; then gh release download "$stable" --pattern image.tar --pattern chart.tgz --dir dist/stable; fi

  skopeo copy --digestfile build/digest oci-archive:dist/image.tar "docker://$IMAGE:$VERSION"
  digest=$(<build/digest)
  echo "$IMAGE@$digest" >dist/image.txt

  cp -rL helm/claimant build/chart
  sed -i "s|^  repository: .*|  repository: $IMAGE|" build/chart/values.yaml
  helm package build/chart --destination build
  cp "build/claimant-$VERSION.tgz" dist/chart.tgz
  helm push dist/chart.tgz "oci://$REGISTRY/charts"

  ./dev bundle --image "$IMAGE@$digest"
  push build/olm/bundle "$IMAGE-bundle:$VERSION" >dist/bundle.txt
  publish_catalog candidate "${previous[@]}"
  gh release create "$TAG" --verify-tag --prerelease --generate-notes dist/{image.tar,chart.tgz,catalog.yaml}
}

stable() {
  publish_catalog stable --previous dist/catalog.yaml
  gh release upload "$TAG" --clobber dist/catalog.yaml
  gh release edit "$TAG" --prerelease=false --latest
}

[[ ${1:-} =~ ^(candidate|stable)$ ]] || { echo "usage: $0 candidate|stable" >&2 && exit 2; }
mkdir -p build
buildah login --username "${REGISTRY_USER:?}" --password-stdin "${REGISTRY%%/*}" <<<"${REGISTRY_PASSWORD:?}"
helm registry login --username "$REGISTRY_USER" --password-stdin "${REGISTRY%%/*}" <<<"$REGISTRY_PASSWORD"
"$1"
