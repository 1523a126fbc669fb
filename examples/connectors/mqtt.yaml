# Republishes high CO readings from sensors, each with the topic that it came on.
#
#   weir run examples/connectors/mqtt.yaml
#   mosquitto_sub -t alerts
#   mosquitto_pub -q 1 -t readings/north -m '{"CO": 1200}'
name: mqtt-alerts
source:
  mqtt:
    url: mqtt://127.0.0.1:1883
    topic: "readings/#"
    topic_field: topic
stages:
  - service: filter
    config: {where: CO > 1000}
sink:
  mqtt:
    url: mqtt://127.0.0.1:1883
    topic: alerts
