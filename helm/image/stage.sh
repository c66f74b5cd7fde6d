#!/usr/bin/env bash
# stage.sh BINARY ROOT gathers the image's files: the binary, the very loader and libraries that it runs with here,
# the public CA roots and the licences.
set -euo pipefail
umask 022
binary=$1 root=$2

# Header-only, so ldd cannot know of them.
readonly COMPILED_IN=(libboost-dev libcli11-dev rapidjson-dev)
# Not /etc/ssl/certs, which also has whatever this machine was told to trust.
readonly PUBLIC_ROOTS=/usr/share/ca-certificates/mozilla

mkdir -p "$root"/{etc/ssl/certs,licenses}
install -m 755 --strip "$binary" "$root/claimant"

linked=$(ldd "$binary")
if grep 'not found' <<<"$linked" >&2; then exit 1; fi
mapfile -t libraries < <(grep -o '/[^ ]*' <<<"$linked")
for library in "${libraries[@]}"; do install -D -m 755 "$library" "$root$library"; done
# Both are part of glibc itself since 2.34.
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"

# The roots are also there one by one, so that an SSL_CERT_FILE of the user's adds to them.
install -m 644 "$PUBLIC_ROOTS"/*.crt "$root/etc/ssl/certs"
openssl rehash "$root/etc/ssl/certs"
awk 1 "$PUBLIC_ROOTS"/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"

install -m 644 LICENSE "$root/licenses/claimant"
cp -rL /usr/share/common-licenses "$root/licenses/common"
packages=(ca-certificates "${COMPILED_IN[@]}")
for library in "${libraries[@]}"; do
  # dpkg knows a file under /lib or under /usr/lib, though they are one place.
  path=$(realpath "$library")
  owner=$(dpkg-query -S "$path" 2>/dev/null || dpkg-query -S "${path#/usr}")
  packages+=("${owner%%:*}")
done
# Vulnerability scanners look here.
mkdir -p "$root/var/lib/dpkg/status.d"
install -m 644 /etc/os-release "$root/etc/os-release"
for package in "${packages[@]}"; do
  install -m 644 "/usr/share/doc/$package/copyright" "$root/licenses/$package"
  dpkg-query -s "$package" >"$root/var/lib/dpkg/status.d/$package"
done
