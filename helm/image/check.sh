#!/usr/bin/env bash
# check.sh DIR fails unless the image that unpack.sh put there is small, and its operator starts, resolves a host
# name and sends a request over TLS. It adds files to DIR/root, as a container runtime would.
set -euo pipefail
umask 022
enter=$(dirname "$(realpath "$0")")/enter.sh
cd "$1"

readonly MAX_MIB=30 PATIENCE=60 HOST=api.claimant.test

refuse() {
  echo "the image is refused: $*" >&2
  exit 1
}

# await FILE PATTERN prints the first match. It gives up once the operator has complained.
await() {
  local deadline=$((SECONDS + PATIENCE))
  until grep -aom1 "$2" "$1"; do
    ((SECONDS < deadline)) && kill -0 "${started[-1]}" 2>/dev/null || return 1
    if grep -qE '"level":"(warning|error)"' operator.log; then return 1; fi
    sleep 0.1
  done
}

kib=$(du -sk --apparent-size root | cut -f1)
((kib <= MAX_MIB * 1024)) || refuse "it is $kib KiB unpacked, and may be $MAX_MIB MiB. Is the binary a Release build?"

mapfile -t run < <(jq -r '.Env[], .Entrypoint[]' config.json)
run=("$enter" "$PWD/root" "${run[@]}")
if ! version=$("${run[@]}" version 2>&1) || [[ $version != 'claimant '* ]]; then
  refuse "its binary does not start from its own files: ${version:-it printed nothing}"
fi

started=()
trap 'kill -KILL "${started[@]}" 2>/dev/null || true' EXIT
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$HOST" \
  -addext "subjectAltName=DNS:$HOST" -keyout server.key -out root/server.crt 2>/dev/null
# The server prints what it receives, for as long as its input stays open.
mkfifo server.input
: >server.log
: >operator.log
openssl s_server -accept 127.0.0.1:0 -cert root/server.crt -key server.key <>server.input &>server.log &
started+=($!) && disown
address=$(await server.log '127\.0\.0\.1:[0-9]*') || refuse "openssl s_server did not start: $(<server.log)"

echo "127.0.0.1 $HOST" >root/etc/hosts
cat >root/kubeconfig <<END
current-context: check
contexts: [{name: check, context: {cluster: check, user: check}}]
clusters: [{name: check, cluster: {server: 'https://$HOST:${address#*:}', certificate-authority: /server.crt}}]
users: [{name: check, user: {token: none}}]
END
"${run[@]}" run --kubeconfig=/kubeconfig --metrics-bind-address=127.0.0.1:0 --health-probe-bind-address=127.0.0.1:0 \
  --webhook-bind-address=0 &>operator.log &
started+=($!) && disown
await server.log 'GET /api' >/dev/null || refuse "its operator did not reach $HOST: $(tail -n 3 operator.log)"

echo "$version starts from the image's own files, which are $((kib / 1024)).$((kib % 1024 * 10 / 1024)) MiB"
