# Publishes the high CO readings of one JetStream stream to another. Both must exist:
#
#   nats stream add readings --subjects readings --defaults
#   nats stream add alerts --subjects alerts --defaults
#   weir run examples/connectors/jetstream.yaml
name: jetstream-alerts
source:
  jetstream:
    url: nats://127.0.0.1:4222
    stream: readings
stages:
  - service: filter
    config: {where: CO > 1000}
sink:
  jetstream:
    url: nats://127.0.0.1:4222
    subject: alerts
