name: ranking
source: {stream: ranking, format: jsonl}
stages:
  - service: spin # stands for a costly calibration
    config: {rounds: 2000}
    hosts: [h2, h3, h4]
  - service: aggregate
    config: {by: station, window: 1s, values: {co: avg(CO), readings: count()}}
  - service: top
    config: {k: 3, by: co}
sink: {stream: ranking}
shed: {latency: 300ms}
