# shellcheck shell=bash disable=SC2034  # demo.sh and stage.sh read the variables.
# The demo on Hetzner Cloud; see openstack.sh.
TITLE='Hetzner Cloud'
EXAMPLE=examples/hetzner.yaml
# Two clusters that read the cloud every two seconds would soon use up the usual 3,600.
SANDBOX_FLAGS=(--set requests-per-hour=360000)

connect() { echo "Authorization: Bearer $(<"$DIR/cloud/token")" >"$DIR/cloud/authorization"; }

# hetzner METHOD PATH [BODY]
hetzner() { send_json "$1" "$(<"$DIR/cloud/url")/v1/$2" --header "@$DIR/cloud/authorization" ${3:+--data "$3"}; }

list_cloud() {
  hetzner GET floating_ips | jq -r '.floating_ips[] | "floating IP    \(.name) at \(.ip)"'
  hetzner GET load_balancers | jq -r '.load_balancers[] | "load balancer  \(.name) at \(.public_net.ipv4.ip)"'
  hetzner GET networks | jq -r '.networks[].routes[] | "route          \(.destination) via \(.gateway)"'
}

# This one is plain from the claim alone, so the API server does not even store it.
show_ambiguous_claim() {
  cat >"$DIR/unclear.yaml" <<EOF
apiVersion: claimant.dev/v1alpha1
kind: LoadBalancerClaim
metadata: {name: unclear, namespace: default}
spec:
  listeners:
    - {name: web, port: 80, protocol: TCP, targetPort: 30080}
    - {name: shop, port: 80, protocol: TCP, targetPort: 30081}
  members: {addresses: [10.0.1.11]}
EOF
  local refusal
  say 'This balancer sends port 80 to two different places.'
  say 'blue$ kubectl apply -f unclear.yaml'
  if refusal=$(on blue apply -f unclear.yaml 2>&1); then fail 'the ambiguous claim was admitted'; fi
  [[ $refusal == *spec.listeners* ]] || fail "the claim was refused for another reason: $refusal"
  quote <<<"$refusal"
}

delete_route() {
  hetzner POST "networks/$(hetzner GET 'networks?name=cluster' | jq '.networks[0].id')/actions/delete_route" \
    '{"destination": "10.80.0.0/16", "gateway": "10.0.1.50"}' >/dev/null
}
