# Each bid, with its price in euros.
source: {file: bid.jsonl}
stages:
  - service: select
    config:
      fields: {auction: auction, bidder: bidder, price: price * 0.908, dateTime: dateTime, extra: extra}
sink: {file: q1.jsonl}
