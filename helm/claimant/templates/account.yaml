{{- with .Values.account.spec }}
{{- $name := $.Values.account.name }}
{{- $checksum := toJson . | sha256sum }}
{{- if not (and .clusterPrefix (.credentials).secretName) }}
{{- fail "account.spec needs clusterPrefix and credentials.secretName." }}
{{- end }}
{{- $providers := pick . "openstack" "hetzner" "azure" | values }}
{{- if not (and (eq 1 (len $providers)) (kindIs "map" (first $providers))) }}
{{- fail "account.spec needs exactly one of openstack, hetzner and azure, such as --set-json 'account.spec.openstack={}'." }}
{{- end }}

{{- /* Helm 3 changes nothing of an object while it adopts it: after the hook, or after an uninstall has kept it. */}}
{{- if and (hasPrefix "v3." $.Capabilities.HelmVersion.Version) ($.Capabilities.APIVersions.Has "claimant.dev/v1alpha1/CloudAccount") }}
{{- $was_hook := lookup "v1" "ServiceAccount" $.Release.Namespace "claimant" | dig "metadata" "annotations" "claimant.dev/account-is-hook" "" }}
{{- $applied := lookup "claimant.dev/v1alpha1" "CloudAccount" "" $name | dig "metadata" "annotations" "claimant.dev/values-checksum" $checksum }}
{{- if and (or $.Release.IsInstall $was_hook) (ne $applied $checksum) }}
{{- fail "account.spec: Helm 3 has to adopt the account now, and would lose a change to it. Run this once with account.spec as it was last applied, then change it." }}
{{- end }}
{{- end }}
apiVersion: claimant.dev/v1alpha1
kind: CloudAccount
metadata:
  name: {{ $name | quote }}
  labels: {{- include "claimant.labels" $ | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    claimant.dev/values-checksum: {{ $checksum | quote }}
    {{- if include "claimant.accountIsHook" $ }}
    helm.sh/hook: post-install
    meta.helm.sh/release-name: {{ $.Release.Name | quote }}
    meta.helm.sh/release-namespace: {{ $.Release.Namespace | quote }}
    {{- end }}
spec: {{- toYaml . | nindent 2 }}
{{- end }}
