# Scores each reading against its own sensor's past, and raises an alarm for an odd one or a silent sensor.
#   weir run examples/anomaly/app.yaml
# On a cluster, change the config or the code and deploy again: what it has learnt stays.
name: anomaly
source: {file: readings.csv}
stages:
  - module: ./score
    key: sensor
    time: time
    ttl: 30d
    config: {threshold: 4, silence: 5m}
  - service: filter
    config: {where: alarm != null}
sink: {file: "-"}
