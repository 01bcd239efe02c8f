{{- /* The runtimes' AppArmor profile hides every process that runs under another, whatever the capabilities. */}}
{{- $unconfined := and .Values.processes (not .Values.podSecurityContext.appArmorProfile) }}
{{- $hasAppArmorField := semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "gpuwatt.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "gpuwatt.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "gpuwatt.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gpuwatt.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "gpuwatt.toml" . | sha256sum | quote }}
        {{- if and $unconfined (not $hasAppArmorField) }}
        container.apparmor.security.beta.kubernetes.io/gpuwatt: unconfined
        {{- end }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostPID: {{ .Values.processes }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ toJson .Values.tolerations }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      containers:
        - name: gpuwatt
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: api, containerPort: {{ .Values.tlsSecret | empty | ternary 10210 10443 }}}
          # Root owns a card's files, so a cap takes no capability.
          securityContext:
            runAsUser: 0
            privileged: {{ .Values.privileged | default false }}
            allowPrivilegeEscalation: {{ .Values.privileged | default false }}
            {{- if and $unconfined $hasAppArmorField }}
            appArmorProfile: {type: Unconfined}
            {{- end }}
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              {{- if .Values.processes }}
              add: [DAC_READ_SEARCH, SYS_PTRACE]
              {{- end }}
          # Plain /healthz fails for a hung card or a full disk. A restart mends neither, and stops all other caps.
          {{- $get := dict "path" "/healthz?only=control" "port" "api" "scheme" (.Values.tlsSecret | empty | ternary "HTTP" "HTTPS") }}
          # The first start after an upgrade may migrate the history.
          startupProbe: {httpGet: {{ toJson $get }}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {{ toJson $get }}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
          volumeMounts:
            - {name: config, mountPath: /etc/gpuwatt, readOnly: true}
            - {name: state, mountPath: /var/lib/gpuwatt}
            - {name: socket, mountPath: /run/gpuwatt}
            - {name: tmp, mountPath: /tmp}
            # Not at /sys, where the runtimes' AppArmor profile forbids writes. Not all of /sys, which would bring the
            # node's cgroups and the kernel's settings with it.
            - {name: sys-devices, mountPath: /host/sys/devices, readOnly: {{ .Values.settings.read_only | default false }}}
            - {name: sys-bus, mountPath: /host/sys/bus, readOnly: true}
            - {name: sys-class, mountPath: /host/sys/class, readOnly: true}
            - {name: sys-module, mountPath: /host/sys/module, readOnly: true}
            {{- if .Values.processes }}
            # The names of its folders tell a pod's namespace and name, with no need for the API server.
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            {{- end }}
            {{- if .Values.tokens }}
            - {name: tokens, mountPath: /run/secrets/tokens, readOnly: true}
            {{- end }}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /run/secrets/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, secret: {secretName: {{ include "gpuwatt.name" . }}-config, defaultMode: 256}}
        - {name: state, hostPath: {path: {{ quote .Values.stateDir }}, type: DirectoryOrCreate}}
        - {name: socket, emptyDir: {medium: Memory}}
        - {name: tmp, emptyDir: {}}
        {{- range list "devices" "bus" "class" "module" }}
        - {name: sys-{{ . }}, hostPath: {path: /sys/{{ . }}, type: Directory}}
        {{- end }}
        {{- if .Values.processes }}
        - {name: pod-logs, hostPath: {path: /var/log/pods, type: Directory}}
        {{- end }}
        {{- if .Values.tokens }}
        - name: tokens
          secret:
            secretName: {{ required "tokens needs tokenSecret, the Secret that holds them" .Values.tokenSecret | quote }}
            defaultMode: 256  # 0400
            items:
              {{- range $name, $_ := .Values.tokens }}
              - {key: {{ quote $name }}, path: {{ quote $name }}}
              {{- end }}
        {{- else if .Values.tokenSecret }}
          {{- fail "tokenSecret needs tokens, the role of each of its keys" }}
        {{- end }}
        {{- if .Values.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote .Values.tlsSecret }}, defaultMode: 256}}
        {{- end }}
