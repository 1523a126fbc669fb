# Every two seconds, the auctions with the most bids in the last ten.
source: {file: bid.jsonl}
stages:
  - service: aggregate
    config:
      by: auction
      values: {num: count()}
      window: 10s
      slide: 2s
      time: dateTime
  - service: top
    config: {k: 1, by: num, ties: true}
  - service: select
    config:
      fields: [auction, num]
sink: {file: q5.jsonl}
