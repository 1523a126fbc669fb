name: alerts
source: {stream: alerts, format: jsonl}
stages:
  - service: keyed_spin # stands for a costly calibration, with state for each sensor
    config: {by: sensor, rounds: 2000}
    hosts: [h1, h2, h3]
  - service: filter
    config: {where: CO > 3000}
sink: {stream: alerts}
