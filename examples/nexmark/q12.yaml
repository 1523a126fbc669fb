# Each bidder's bids in each ten seconds of the clock.
source: {file: bid.jsonl, pace: 100000}
stages:
  - service: aggregate
    config:
      by: bidder
      values: {bids: count()}
      window: 10s
sink: {file: q12.jsonl}
