# A card that is idle or asleep has no sensor metrics, and takes a new cap when it wakes. No rule fires for that.

groups:
  - name: gpuwatt
    rules:
      - alert: GpuwattCapNotInForce
        expr: gpuwatt_power_cap_in_force == 0 and ignoring (state) gpuwatt_gpu_state{state="active"} == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.instance }} is not at the cap that gpuwatt wants.
          description: Run `gpuwatt events` there to see whether the driver refuses it or another tool changes it.

      # Means and the highest recent cap, so that neither a spike nor a cap that was just lowered counts.
      - alert: GpuwattPowerOverCap
        expr: |
          avg_over_time(gpuwatt_power_watts[2m]) > 1.1 * max_over_time(gpuwatt_power_cap_watts[2m])
            and ignoring (state) gpuwatt_gpu_state{state="active"} == 1
            unless on (instance, gpu) gpuwatt_gpu_info{integrated="true"}
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.instance }} draws {{ printf "%.0f" $value }} W, over its cap.
          description: The firmware does not keep to the cap that it reports. Set the cap again with `gpuwatt cap`.

      - alert: GpuwattNearCriticalTemperature
        expr: gpuwatt_temperature_celsius >= gpuwatt_temperature_critical_celsius - 5
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            GPU {{ $labels.gpu }} on {{ $labels.instance }} is at {{ printf "%.0f" $value }} °C
            ({{ $labels.sensor }}), within 5 °C of critical.
          description: Check the fans and the airflow. A lower cap or a thermal policy cools it meanwhile.

      - alert: GpuwattGpuUnresponsive
        expr: gpuwatt_gpu_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.instance }} hangs or is gone.
          description: Look for a GPU reset or a timeout in the kernel's log.

      # A program that was only observed may be a server, which rests between requests.
      - alert: GpuwattJobStalled
        expr: gpuwatt_job_stalled == 1 unless on (instance, job_id) gpuwatt_job_start_time_seconds{kind="observed"}
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Job {{ $labels.job_id }} on {{ $labels.instance }} makes no progress on GPU {{ $labels.gpu }}.
          description: The GPU is busy and draws power, but the job's count does not grow.

      - alert: GpuwattBudgetUnreachable
        expr: gpuwatt_policy_unreachable{type="budget"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Budget {{ $labels.policy }} on {{ $labels.instance }} cannot be met.
          description: The cards' lowest caps add up to more than the budget. Raise it, or run fewer cards.

      - alert: GpuwattStorageFailing
        expr: gpuwatt_storage_up == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: gpuwattd on {{ $labels.instance }} cannot write to its storage.
          description: Caps are still enforced. /healthz names the cause, which is often a full disk.

      - alert: GpuwattDaemonDown
        expr: up{job="gpuwatt"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: gpuwattd on {{ $labels.instance }} does not answer.
          description: Its caps stay as they are, but no policy runs and no lost cap is put back.

      - alert: GpuwattDaemonUnhealthy
        expr: gpuwatt_healthy == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            gpuwattd on {{ $labels.instance }} reports a problem:
            {{- range printf "gpuwatt_problem{instance=%q}" $labels.instance | query | sortByLabel "code" }}
            {{ .Labels.code }}{{ end }}
          description: Run `gpuwatt status` there for the cause.

      - alert: GpuwattCertificateExpiring
        expr: (gpuwatt_tls_expiry_timestamp_seconds - time()) / 86400 < 14
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The certificate of gpuwattd on {{ $labels.instance }} has {{ printf "%.0f" $value }} days left.
          description: Renew it and reload the daemon. Once it ends, scrapes and commands over TLS fail.

      # Means, so that a dip between two steps does not hide it.
      - alert: GpuwattRoomOverLimit
        expr: |
          sum by (room) (
            (avg_over_time(gpuwatt_power_watts[1m]) and gpuwatt_power_watts) unless on (instance, gpu)
              (gpuwatt_gpu_info{integrated="true"} or gpuwatt_gpu_info{simulated="true"})
          ) > on (room) room:gpuwatt_power_watts:limit
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The cards in room {{ $labels.room }} draw {{ printf "%.0f" $value }} W together, over its limit.
          description: Divide the room's watts among its boxes with `gpuwatt policy set room --budget WATTS --split`.

  # A rule for each room, with the watts that its cards may draw. prometheus.yml says which boxes stand in it.
  - name: gpuwatt-rooms
    rules:
      - record: room:gpuwatt_power_watts:limit
        expr: vector(2300)
        labels:
          room: example
