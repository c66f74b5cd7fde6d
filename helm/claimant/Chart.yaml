apiVersion: v2
name: claimant
description: Floating IPs, routes and load balancers that only their own cluster touches, in shared cloud projects.
type: application
version: 0.1.0
appVersion: 0.1.0
# For the webhook's match conditions and the pods' sleep before they stop.
kubeVersion: '>=1.30.0-0'
home: https://claimant.dev
icon: https://claimant.dev/icon.svg
keywords: [floating-ip, load-balancer, route, openstack, hetzner, azure]
