image:
  # Where you pushed the archive that `scripts/package image` makes.
  repository: localhost/gpuwatt
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Keys of gpuwatt.toml, such as price_per_kwh, time_zone, read_access or notify. They go into a Secret.
settings: {}

# Each is a [policies.NAME] table of gpuwatt.toml, on every node.
policies: {}
#  office: {type: cap, watts: 210, when: {days: mon-fri, from: "09:00", to: "18:00"}}

# An existing Secret, and the role of each of its keys: read, report or admin.
tokenSecret: ""
tokens: {}
#  prometheus: read

# An existing Secret with tls.crt and tls.key. The pod then serves TLS alone, on port 10443 in place of 10210.
tlsSecret: ""

# See the node's processes, to name them and to tell which pod used the energy. This takes the node's PID namespace,
# SYS_PTRACE, DAC_READ_SEARCH, and no AppArmor profile.
processes: true

# The kernel tells ROCm's numbering of the cards, and their architecture, only to a container that may open them.
privileged: false

# The node's folder for the saved caps and the history.
stateDir: /var/lib/gpuwatt

# For the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
  interval: 15s
  # The key of `tokens` to scrape with.
  token: ""
  # With tlsSecret, a name that the certificate is for. Its authority is that Secret's ca.crt.
  serverName: ""

nodeSelector:
  kubernetes.io/os: linux
affinity: {}
tolerations:
  - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
priorityClassName: ""
podAnnotations: {}
podSecurityContext:
  seccompProfile: {type: RuntimeDefault}
  # SELinux lets no ordinary container write to sysfs.
  seLinuxOptions: {type: spc_t}
resources:
  requests: {cpu: 10m, memory: 48Mi}
  limits: {memory: 256Mi}
