# The highest bids of each ten seconds.
source: {file: bid.jsonl}
stages:
  - service: top
    config: {k: 1, by: price, per: floor(epoch(dateTime) / 10), ties: true}
  - service: select
    config:
      fields: [auction, bidder, price, dateTime, extra]
sink: {file: q7.jsonl}
