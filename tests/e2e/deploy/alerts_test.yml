# For `promtool test rules`. Each case has a series that must fire, beside others that must not.

rule_files:
  - ../../../grafana/prometheus/alerts.yml

evaluation_interval: 30s

tests:
  - name: a cap that stays out of force
    interval: 1m
    input_series:
      - { series: 'gpuwatt_power_cap_in_force{instance="box", gpu="lost"}', values: "1 0x9" }
      - { series: 'gpuwatt_power_cap_in_force{instance="box", gpu="put-back"}', values: "1 1 1 1 1 0 1x4" }
      - { series: 'gpuwatt_gpu_state{instance="box", gpu="lost", state="active"}', values: "1x10" }
      - { series: 'gpuwatt_gpu_state{instance="box", gpu="put-back", state="active"}', values: "1x10" }
    alert_rule_test:
      - { alertname: GpuwattCapNotInForce, eval_time: 2m, exp_alerts: [] }
      - alertname: GpuwattCapNotInForce
        eval_time: 5m30s
        exp_alerts:
          - exp_labels: { severity: warning, instance: box, gpu: lost }
            exp_annotations:
              summary: GPU lost on box is not at the cap that gpuwatt wants.
              description: Run `gpuwatt events` there to see whether the driver refuses it or another tool changes it.

  - name: power that stays over the cap, though it dips
    interval: 30s
    input_series:
      - { series: 'gpuwatt_power_watts{instance="box", gpu="over"}', values: "300x3 200 300x7" }
      - { series: 'gpuwatt_power_watts{instance="box", gpu="at-cap"}', values: "215x12" }
      - { series: 'gpuwatt_power_watts{instance="box", gpu="spike"}', values: "200x7 420 200x3" }
      - { series: 'gpuwatt_power_watts{instance="box", gpu="lowered"}', values: "300x7 210x4" }
      - { series: 'gpuwatt_power_watts{instance="box", gpu="apu"}', values: "60x12" }
      - { series: 'gpuwatt_power_cap_watts{instance="box", gpu="over"}', values: "210x12" }
      - { series: 'gpuwatt_power_cap_watts{instance="box", gpu="at-cap"}', values: "210x12" }
      - { series: 'gpuwatt_power_cap_watts{instance="box", gpu="spike"}', values: "210x12" }
      - { series: 'gpuwatt_power_cap_watts{instance="box", gpu="lowered"}', values: "300x7 210x4" }
      - { series: 'gpuwatt_power_cap_watts{instance="box", gpu="apu"}', values: "15x12" }
      - { series: 'gpuwatt_gpu_state{instance="box", gpu="over", state="active"}', values: "1x12" }
      - { series: 'gpuwatt_gpu_state{instance="box", gpu="at-cap", state="active"}', values: "1x12" }
      - { series: 'gpuwatt_gpu_state{instance="box", gpu="spike", state="active"}', values: "1x12" }
      - { series: 'gpuwatt_gpu_state{instance="box", gpu="lowered", state="active"}', values: "1x12" }
      - { series: 'gpuwatt_gpu_state{instance="box", gpu="apu", state="active"}', values: "1x12" }
      - { series: 'gpuwatt_gpu_info{instance="box", gpu="apu", integrated="true"}', values: "1x12" }
    alert_rule_test:
      - { alertname: GpuwattPowerOverCap, eval_time: 2m, exp_alerts: [] }
      - alertname: GpuwattPowerOverCap
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: box, gpu: over }
            exp_annotations:
              summary: GPU over on box draws 300 W, over its cap.
              description: The firmware does not keep to the cap that it reports. Set the cap again with `gpuwatt cap`.

  - name: each sensor against its own critical temperature
    interval: 1m
    input_series:
      - { series: 'gpuwatt_temperature_celsius{instance="box", gpu="0", sensor="junction"}', values: "104x5" }
      - { series: 'gpuwatt_temperature_celsius{instance="box", gpu="0", sensor="memory"}', values: "80 103x4" }
      - { series: 'gpuwatt_temperature_critical_celsius{instance="box", gpu="0", sensor="junction"}', values: "110x5" }
      - { series: 'gpuwatt_temperature_critical_celsius{instance="box", gpu="0", sensor="memory"}', values: "108x5" }
    alert_rule_test:
      - { alertname: GpuwattNearCriticalTemperature, eval_time: 2m, exp_alerts: [] }
      - alertname: GpuwattNearCriticalTemperature
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, instance: box, gpu: "0", sensor: memory }
            exp_annotations:
              summary: GPU 0 on box is at 103 °C (memory), within 5 °C of critical.
              description: Check the fans and the airflow. A lower cap or a thermal policy cools it meanwhile.

  - name: a card that hangs, and one that is back after a reset
    interval: 1m
    input_series:
      - { series: 'gpuwatt_gpu_up{instance="box", gpu="hung"}', values: "1 0x4" }
      - { series: 'gpuwatt_gpu_up{instance="box", gpu="reset"}', values: "1 1 1 1 0 1" }
    alert_rule_test:
      - { alertname: GpuwattGpuUnresponsive, eval_time: 2m, exp_alerts: [] }
      - alertname: GpuwattGpuUnresponsive
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, instance: box, gpu: hung }
            exp_annotations:
              summary: GPU hung on box hangs or is gone.
              description: Look for a GPU reset or a timeout in the kernel's log.

  - name: a job that stalls, until it ends
    interval: 1m
    input_series:
      - { series: 'gpuwatt_job_stalled{instance="box", gpu="0", job_id="1", name="train"}', values: "0 1x3 stale" }
      - { series: 'gpuwatt_job_stalled{instance="box", gpu="1", job_id="2", name="eval"}', values: "0x5" }
      - { series: 'gpuwatt_job_stalled{instance="box", gpu="1", job_id="3", name="ollama"}', values: "1x5" }
      - { series: 'gpuwatt_job_start_time_seconds{instance="box", gpu="1", job_id="3", kind="observed"}', values: "0x5" }
    alert_rule_test:
      - alertname: GpuwattJobStalled
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, instance: box, gpu: "0", job_id: "1", name: train }
            exp_annotations:
              summary: Job 1 on box makes no progress on GPU 0.
              description: The GPU is busy and draws power, but the job's count does not grow.
      - { alertname: GpuwattJobStalled, eval_time: 5m, exp_alerts: [] }

  - name: a budget under the cards' floors
    interval: 1m
    input_series:
      - { series: 'gpuwatt_policy_unreachable{instance="box", policy="circuit", type="budget"}', values: "1x8" }
      - { series: 'gpuwatt_policy_unreachable{instance="box", policy="roomy", type="budget"}', values: "0x8" }
      - { series: 'gpuwatt_policy_unreachable{instance="box", policy="cool", type="thermal"}', values: "1x8" }
    alert_rule_test:
      - { alertname: GpuwattBudgetUnreachable, eval_time: 4m, exp_alerts: [] }
      - alertname: GpuwattBudgetUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: box, policy: circuit, type: budget }
            exp_annotations:
              summary: Budget circuit on box cannot be met.
              description: The cards' lowest caps add up to more than the budget. Raise it, or run fewer cards.

  - name: a disk that fills, and is freed
    interval: 1m
    input_series:
      - { series: 'gpuwatt_storage_up{instance="full"}', values: "1 0x3 1" }
      - { series: 'gpuwatt_storage_up{instance="box"}', values: "1x5" }
    alert_rule_test:
      - alertname: GpuwattStorageFailing
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, instance: full }
            exp_annotations:
              summary: gpuwattd on full cannot write to its storage.
              description: Caps are still enforced. /healthz names the cause, which is often a full disk.
      - { alertname: GpuwattStorageFailing, eval_time: 5m, exp_alerts: [] }

  - name: a daemon that is down, one that restarts, and another exporter
    interval: 1m
    input_series:
      - { series: 'up{job="gpuwatt", instance="down"}', values: "1 0x4" }
      - { series: 'up{job="gpuwatt", instance="restarted"}', values: "1 1 1 1 0 1" }
      - { series: 'up{job="node", instance="other"}', values: "0x5" }
    alert_rule_test:
      - { alertname: GpuwattDaemonDown, eval_time: 2m, exp_alerts: [] }
      - alertname: GpuwattDaemonDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, job: gpuwatt, instance: down }
            exp_annotations:
              summary: gpuwattd on down does not answer.
              description: Its caps stay as they are, but no policy runs and no lost cap is put back.

  - name: a daemon with problems, and one whose problem passes
    interval: 1m
    input_series:
      - { series: 'gpuwatt_healthy{instance="ill"}', values: "1 0x7" }
      - { series: 'gpuwatt_problem{instance="ill", code="notify_failing"}', values: "_ 1x7" }
      - { series: 'gpuwatt_problem{instance="ill", code="config_open"}', values: "_ 1x7" }
      - { series: 'gpuwatt_healthy{instance="brief"}', values: "1x5 0 0 1" }
      - { series: 'gpuwatt_problem{instance="brief", code="clock_step"}', values: "_x6 1 1 stale" }
    alert_rule_test:
      - { alertname: GpuwattDaemonUnhealthy, eval_time: 5m, exp_alerts: [] }
      - alertname: GpuwattDaemonUnhealthy
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, instance: ill }
            exp_annotations:
              summary: "gpuwattd on ill reports a problem: config_open notify_failing"
              description: Run `gpuwatt status` there for the cause.

  - name: a certificate with ten days left, until it is renewed
    interval: 1m
    input_series:
      - { series: 'gpuwatt_tls_expiry_timestamp_seconds{instance="soon"}', values: "864000x6 7776000" }
      - { series: 'gpuwatt_tls_expiry_timestamp_seconds{instance="later"}', values: "1296000x7" }
    alert_rule_test:
      - alertname: GpuwattCertificateExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: soon }
            exp_annotations:
              summary: The certificate of gpuwattd on soon has 10 days left.
              description: Renew it and reload the daemon. Once it ends, scrapes and commands over TLS fail.
      - { alertname: GpuwattCertificateExpiring, eval_time: 7m, exp_alerts: [] }

  - name: a room whose boxes are over its limit only together
    interval: 30s
    input_series:
      - { series: 'gpuwatt_power_watts{instance="a", gpu="0", room="example"}', values: "1100x9 1400x3 1100 1400x9" }
      - { series: 'gpuwatt_power_watts{instance="b", gpu="0", room="example"}', values: "1150x23" }
      - { series: 'gpuwatt_power_watts{instance="b", gpu="apu", room="example"}', values: "90x23" }
      - { series: 'gpuwatt_power_watts{instance="demo", gpu="0", room="example"}', values: "300x23" }
      - { series: 'gpuwatt_power_watts{instance="c", gpu="0", room="other"}', values: "3000x23" }
      - { series: 'gpuwatt_power_watts{instance="d", gpu="0"}', values: "3000x23" }
      - { series: 'gpuwatt_gpu_info{instance="b", gpu="apu", integrated="true"}', values: "1x23" }
      - { series: 'gpuwatt_gpu_info{instance="demo", gpu="0", simulated="true"}', values: "1x23" }
    alert_rule_test:
      - { alertname: GpuwattRoomOverLimit, eval_time: 4m, exp_alerts: [] }
      - alertname: GpuwattRoomOverLimit
        eval_time: 9m
        exp_alerts:
          - exp_labels: { severity: critical, room: example }
            exp_annotations:
              summary: The cards in room example draw 2550 W together, over its limit.
              description: Divide the room's watts among its boxes with `gpuwatt policy set room --budget WATTS --split`.

  # The worst case: it was hot and over its cap until the job ended, and a new cap waits for it to wake.
  - name: a card that falls asleep raises nothing, not even a pending alert
    interval: 1m
    input_series:
      - { series: 'up{job="gpuwatt", instance="box"}', values: "1x30" }
      - { series: 'gpuwatt_storage_up{instance="box"}', values: "1x30" }
      - { series: 'gpuwatt_policy_unreachable{instance="box", policy="circuit", type="budget"}', values: "0x30" }
      - { series: 'gpuwatt_gpu_up{instance="box", gpu="0"}', values: "1x30" }
      - { series: 'gpuwatt_gpu_state{instance="box", gpu="0", state="active"}', values: "1 1 0x28" }
      - { series: 'gpuwatt_gpu_state{instance="box", gpu="0", state="idle"}', values: "0 0 1 0x27" }
      - { series: 'gpuwatt_gpu_state{instance="box", gpu="0", state="asleep"}', values: "0 0 0 1x27" }
      - { series: 'gpuwatt_power_cap_in_force{instance="box", gpu="0"}', values: "1 1 0x28" }
      - { series: 'gpuwatt_power_watts{instance="box", gpu="0"}', values: "300 300 stale" }
      - { series: 'gpuwatt_power_cap_watts{instance="box", gpu="0"}', values: "210 210 stale" }
      - { series: 'gpuwatt_job_stalled{instance="box", gpu="0", job_id="1", name="train"}', values: "0 0 stale" }
      - { series: 'gpuwatt_temperature_celsius{instance="box", gpu="0", sensor="junction"}', values: "107 107 stale" }
      - { series: 'gpuwatt_temperature_critical_celsius{instance="box", gpu="0", sensor="junction"}', values: "110x30" }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 2m, exp_samples: [] }
      - { expr: ALERTS, eval_time: 30m, exp_samples: [] }
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: [] }
