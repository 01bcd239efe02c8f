# Shows a card's power in Home Assistant, and lets the card follow the solar surplus.
#
# Let the daemon listen on the network, with TLS unless you trust it, and make a token of the role admin. In
# secrets.yaml, gpuwatt_token is "Bearer " and that token. Put in your box, your meter's sensor, and the card's range
# for 210 and 300. Set the lowest cap for good, with `gpuwatt cap min --gpu 0`, so that the card falls back to it.

rest:
  - resource: http://gpubox:10210/api/v1/gpus/0
    headers:
      Authorization: !secret gpuwatt_token
    scan_interval: 15
    sensor:
      - name: GPU power
        device_class: power
        unit_of_measurement: W
        # A card that is left to sleep has no power reading.
        availability: "{{ value_json.sample is mapping and is_number(value_json.sample.power_watts) }}"
        value_template: "{{ value_json.sample.power_watts }}"

rest_command:
  gpu_cap:
    url: http://gpubox:10210/api/v1/gpus/0/power-cap
    method: put
    headers:
      Authorization: !secret gpuwatt_token
    content_type: application/json
    payload: '{"watts": {{ watts }}, "for": "5m"}'

automation gpuwatt:
  - alias: GPU follows the solar surplus
    triggers:
      - trigger: time_pattern
        minutes: /2
    conditions: "{{ states('sensor.gpu_power') | float(0) > 60 and is_number(states('sensor.grid_export')) }}"
    actions:
      - action: rest_command.gpu_cap
        data:
          watts: >-
            {% set available = states('sensor.gpu_power') | float + states('sensor.grid_export') | float %}
            {{ [[available, 210] | max, 300] | min | int }}
