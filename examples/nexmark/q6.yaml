# As each auction closes, the mean winning bid of its seller's last ten.
source:
  - {name: auction, file: auction.jsonl}
  - {name: bid, file: bid.jsonl}
order: dateTime
stages:
  - service: select
    config:
      fields: [id, seller, expires, auction, price, dateTime]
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
      by: [left.id, left.seller, left.expires]
      values: {final: max(right.price)}
  - service: top # puts them all in order of closing
    config: {k: 1000000000, by: -epoch(left.expires), per: []}
  - service: running
    config:
      by: left.seller
      rows: 10
      values: {mean: avg(final)}
  - service: select
    config:
      fields: {seller: left.seller, mean: mean}
sink: {file: q6.jsonl}
