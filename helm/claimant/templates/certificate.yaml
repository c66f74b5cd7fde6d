{{- $source := include "claimant.certificateSource" . }}
{{- if eq $source "operator" -}}
# The operator fills it. Since it is made here, the operator needs no right to create Secrets.
apiVersion: v1
kind: Secret
{{ include "claimant.metadata" (list . "claimant-webhook") }}
type: Opaque
{{- else if eq $source "certManager" }}
{{- $issuer := .Values.webhook.certificate.issuerRef -}}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "claimant.metadata" (list . "claimant-webhook") }}
spec:
  secretName: claimant-webhook-tls
  dnsNames: [claimant-webhook.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{- $issuer | default (dict "kind" "Issuer" "name" "claimant-authority") | toYaml | nindent 4 }}
{{- if not $issuer }}
---
# An authority that outlives the certificate, so that a renewal does not change the webhook's caBundle.
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "claimant.metadata" (list . "claimant-authority") }}
spec:
  isCA: true
  commonName: claimant-authority
  duration: 87600h0m0s
  secretName: claimant-authority
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: claimant-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "claimant.metadata" (list . "claimant-authority") }}
spec:
  ca: {secretName: claimant-authority}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "claimant.metadata" (list . "claimant-self-signed") }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
