global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alert about daemons that are down looks for this job name.
  - job_name: gpuwatt
    # A token of the role `read` adds the names of users and jobs. Every target gets it, so give all boxes the same one.
    # With TLS, the targets are the ports of `tls_listen`.
    # authorization: {credentials_file: gpuwatt.token}
    # scheme: https
    # tls_config: {ca_file: gpuwatt-ca.crt}
    static_configs:
      - targets:
          - localhost:10210
          # Another box, whose daemon runs with --metrics-listen 0.0.0.0:10211:
          # - box2.example.org:10211
        # For the alert on a room's summed power. alerts.yml has each room's limit.
        # labels: {room: example}
