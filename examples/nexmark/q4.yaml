# The mean winning bid in each category. No auction lasts five seconds.
source:
  - {name: auction, file: auction.jsonl}
  - {name: bid, file: bid.jsonl}
order: dateTime
stages:
  - service: select
    config:
      fields: [id, category, expires, auction, price, dateTime]
  - service: join
    config:
      left: {source: auction, key: id}
      right: {source: bid, key: auction}
      time: dateTime
      within: 5s
      lateness: 0s
  - service: filter
    config: {where: right.dateTime between left.dateTime and left.expires}
  - service: aggregate
    config:
      by: [left.id, left.category]
      values: {final: max(right.price)}
  - service: aggregate
    config:
      by: left.category
      values: {final: avg(final)}
  - service: select
    config:
      fields: {category: left.category, final: final}
sink: {file: q4.jsonl}
