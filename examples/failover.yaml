# An address that stays on a Ready edge node:
#   kubectl label node NAME example.org/edge=true
# On Hetzner Cloud those nodes must also have the address configured: see docs/services.md.
apiVersion: claimant.dev/v1alpha1
kind: FloatingIPClaim
metadata:
  name: edge
  namespace: claimant-system    # any other needs the account's allow.nodeTargets
spec:
  reclaimPolicy: Retain
  target:
    nodeSelector:
      matchLabels:
        example.org/edge: "true"
