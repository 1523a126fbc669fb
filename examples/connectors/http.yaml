# Prints the high CO readings among those that are posted to it.
#
#   weir run examples/connectors/http.yaml
#   curl -d '{"station": "north", "CO": 1200}' http://127.0.0.1:8080
#   curl -H 'Content-Type: text/csv' --data-binary @examples/connectors/readings.csv http://127.0.0.1:8080
name: http-alerts
source:
  http:
    listen: 127.0.0.1:8080
stages:
  - service: filter
    config: {where: CO > 1000}
sink:
  file: "-"
