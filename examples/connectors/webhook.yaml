# Posts a file's readings to a URL, here that of http.yaml, ten a second.
#
#   weir run examples/connectors/http.yaml
#   weir run examples/connectors/webhook.yaml
name: webhook-replay
source:
  file: readings.csv
  pace: 10
sink:
  http:
    url: http://127.0.0.1:8080
