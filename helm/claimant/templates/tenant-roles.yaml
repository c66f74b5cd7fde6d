apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: claimant-claim-viewer
  labels: {{- include "claimant.labels" . | nindent 4 }}
    {{- if .Values.rbac.tenantsMayRead }}
    # Kubernetes passes it on from view to edit and admin.
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
    {{- end }}
rules:
  - apiGroups: [claimant.dev]
    resources: [floatingipclaims, loadbalancerclaims]
    verbs: [get, list, watch]
---
# A claim costs money and opens a port to the world, so no built-in role includes this one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: claimant-claim-editor
  labels: {{- include "claimant.labels" . | nindent 4 }}
rules:
  - apiGroups: [claimant.dev]
    resources: [floatingipclaims, loadbalancerclaims]
    verbs: [get, list, watch, create, update, patch, delete]
