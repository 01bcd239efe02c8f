# A notification's URL is a secret.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "gpuwatt.name" . }}-config
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gpuwatt.labels" . | nindent 4 }}
data:
  gpuwatt.toml: {{ include "gpuwatt.toml" . | b64enc }}
