# Pass the bids through.
source: {file: bid.jsonl}
stages:
  - service: select
    config:
      fields: [auction, bidder, price, dateTime, extra]
sink: {file: q0.jsonl}
