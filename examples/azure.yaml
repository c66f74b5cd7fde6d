# The account for claims.yaml on Azure. Apply it in place of that file's own CloudAccount; the claims stay as they
# are, given a virtual network that holds 192.0.2.0/24.
#   kubectl -n claimant-system create secret generic cloud --from-file=/etc/kubernetes/azure.json
apiVersion: claimant.dev/v1alpha1
kind: CloudAccount
metadata:
  name: default
spec:
  clusterPrefix: prod
  credentials:
    secretName: cloud
  azure: {}
  limits:
    floatingIPs: 5
