# shellcheck shell=bash
# need_helm3 and need_actionlint put those programs in PATH, the first as helm3.

readonly HELM3_VERSION=3.19.0 ACTIONLINT_VERSION=1.7.12

# need_program NAME CONDA_PACKAGE=VERSION PROGRAM ARCHIVE_URL CHECKSUM_URL. In the URLs, ARCH stands for amd64 or arm64.
need_program() {
  if command -v "$1" >/dev/null; then return; fi
  local conda arch=amd64 prefix=$CACHE_DIR/${2/=/-}
  if [[ ! -e $prefix/path/$1 ]]; then
    rm -rf "$prefix"
    say "installing $2 into $prefix"
    if conda=$(type -P micromamba || type -P mamba || type -P conda); then
      one_at_a_time "$conda" create --yes --quiet --prefix "$prefix" --override-channels \
        --channel conda-forge "$2" >&2
    else
      if [[ $(uname -m) == aarch64 ]]; then arch=arm64; fi
      mkdir -p "$prefix/bin"
      (
        cd "$prefix/bin" || exit
        download "${4//ARCH/$arch}" "${5//ARCH/$arch}"
        tar -xzf ./*.tar.gz --no-same-owner --transform 's|.*/||' --no-anchored "$3"
      )
    fi
    mkdir "$prefix/path"
    ln -s "../bin/$3" "$prefix/path/$1"
  fi
  export PATH=$prefix/path:$PATH
}

need_helm3() {
  local url=https://get.helm.sh/helm-v$HELM3_VERSION-linux-ARCH.tar.gz
  need_program helm3 "kubernetes-helm=$HELM3_VERSION" helm "$url" "$url.sha256sum"
}

need_actionlint() {
  local url=https://github.com/rhysd/actionlint/releases/download/v$ACTIONLINT_VERSION/actionlint_$ACTIONLINT_VERSION
  need_program actionlint "actionlint=$ACTIONLINT_VERSION" actionlint "${url}_linux_ARCH.tar.gz" "${url}_checksums.txt"
}
