{{- define "gpuwatt.name" -}}
{{ contains "gpuwatt" .Release.Name | ternary .Release.Name (print .Release.Name "-gpuwatt") }}
{{- end }}

{{- define "gpuwatt.selector" -}}
app.kubernetes.io/name: gpuwatt
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "gpuwatt.labels" -}}
{{ include "gpuwatt.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "gpuwatt.toml" -}}
{{- $config := dict "sysfs_root" "/host/sys" "policies" .Values.policies "tokens" dict }}
{{- range $name, $role := .Values.tokens }}
  {{- $_ := set $config.tokens $name (dict "file" (print "/run/secrets/tokens/" $name) "role" $role) }}
{{- end }}
{{- if .Values.tlsSecret }}
  {{- $_ := merge $config (dict "tls_listen" "[::]:10443" "tls_cert" "/run/secrets/tls/tls.crt" "tls_key" "/run/secrets/tls/tls.key") }}
{{- else }}
  {{- $_ := set $config "listen" "[::]:10210" }}
{{- end }}
{{- mergeOverwrite $config .Values.settings | toToml }}
{{- end }}
