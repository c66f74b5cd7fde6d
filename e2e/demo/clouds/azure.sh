# shellcheck shell=bash disable=SC2034  # demo.sh and stage.sh read the variables.
# The demo on Azure; see openstack.sh.
TITLE=Azure
EXAMPLE=examples/claims.yaml
SANDBOX_FLAGS=()

setting() { jq -r ".$1" "$DIR/cloud/azure.json"; }

connect() {
  web --cacert "$DIR/cloud/ca.crt" "$(<"$DIR/cloud/url")/$(setting tenantId)/oauth2/v2.0/token" \
    --data "grant_type=client_credentials&client_id=$(setting aadClientId)&client_secret=$(setting aadClientSecret)" \
    --data scope=https://management.core.windows.net/.default |
    jq -r '"Authorization: Bearer " + .access_token' >"$DIR/cloud/authorization"
  # With no subnet named, an internal balancer has two to choose from.
  sed -i -E 's/\\"subnetName\\": \\"[a-z]+\\",//' "$DIR/account.yaml"
}

# azure METHOD PATH, below the resource group's network resources
azure() {
  local group
  group=$(<"$DIR/cloud/url")/subscriptions/$(setting subscriptionId)/resourceGroups/$(setting resourceGroup)
  web --request "$1" --cacert "$DIR/cloud/ca.crt" --header "@$DIR/cloud/authorization" \
    "$group/providers/Microsoft.Network/$2?api-version=2024-05-01"
}

routes() { echo "routeTables/$(setting routeTableName)/routes"; }

list_cloud() {
  azure GET publicIPAddresses | jq -r '.value[] | "floating IP    \(.name) at \(.properties.ipAddress)"'
  azure GET loadBalancers | jq -r '.value[] | "load balancer  \(.name)"'
  azure GET "$(routes)" | jq -r '.value[].properties | "route          \(.addressPrefix) via \(.nextHopIpAddress)"'
}

show_ambiguous_claim() {
  say 'This internal balancer names no subnet, and the virtual network has two.'
  unclear_balancer
}

delete_route() { azure DELETE "$(routes)/$(azure GET "$(routes)" | jq -r '.value[0].name')" >/dev/null; }
