# The bids in each session of a bidder, which ten seconds of silence end.
source: {file: bid.jsonl}
stages:
  - service: aggregate
    config:
      by: bidder
      values: {bids: count()}
      gap: 10s
      time: dateTime
sink: {file: q11.jsonl}
