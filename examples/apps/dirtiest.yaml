# The three stations with the most carbon monoxide, day by day. The readings are made up.
source:
  file: readings/*.csv
stages:
  - service: filter
    config: {where: CO > 0}
  - service: aggregate
    config: {by: station, time: time, window: 24h, values: {co: avg(CO), n: count()}}
  - service: top
    config: {k: 3, by: co}
sink:
  file: "-"
