# Copies high CO readings from one Kafka topic to another.
#
#   weir run examples/connectors/kafka.yaml
name: kafka-alerts
source:
  kafka:
    brokers: 127.0.0.1:9092
    topic: readings
stages:
  - service: filter
    config: {where: CO > 1000}
sink:
  kafka:
    brokers: 127.0.0.1:9092
    topic: alerts
    key: station            # each station's alerts stay in order
