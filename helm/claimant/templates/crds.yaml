{{- /* They are templates because Helm never upgrades what is in a chart's crds/ folder. */}}
{{- if .Values.crds.enabled }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- $_ := merge $crd.metadata (dict "annotations" $keep "labels" (include "claimant.labels" $ | fromYaml)) }}
---
{{ toYaml $crd }}
{{- else }}
{{- fail "files/crds is empty. It is a symbolic link into the checkout: copy the chart with `helm package` or `cp -L`." }}
{{- end }}
{{- end }}
