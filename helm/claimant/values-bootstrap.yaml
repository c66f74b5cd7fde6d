# For a cluster whose pod network works only once Claimant has made its routes. The namespace must allow the
# `privileged` Pod Security level. Also set apiServer.host, unless the kubernetes Service works without the routes.
hostNetwork: true
priorityClassName: system-cluster-critical
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
# The usual ones are likely to be taken on a node.
ports:
  metrics: 10370
  probes: 10371
  webhook: 10372
# The API server may not reach the webhook's Service before there are routes.
webhook:
  failurePolicy: Ignore
