{{- $monitor := .Values.monitoring.serviceMonitor }}
{{- $dashboard := .Values.monitoring.dashboard }}
{{- $scraped := include "claimant.monitors" (list . $monitor.enabled "ServiceMonitor") -}}
apiVersion: v1
kind: Service
{{ include "claimant.metadata" (list . "claimant-metrics" (dict "app.kubernetes.io/component" "metrics")) }}
spec:
  selector: {{- include "claimant.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.ports.metrics }}, targetPort: metrics, protocol: TCP}
{{- if $scraped }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "claimant.metadata" (list . "claimant" $monitor.labels) }}
spec:
  # Gives job="claimant", which the alerts and the dashboard look for.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "claimant.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ $monitor.interval }}}
{{- end }}
{{- if eq (toString $dashboard.enabled) "auto" | ternary $scraped $dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "claimant.metadata" (list . "claimant-dashboard" $dashboard.labels) }}
  {{- with $dashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  claimant.json: {{ .Files.Get "files/dashboard.json" | mustFromJson | toJson | quote }}
{{- end }}
