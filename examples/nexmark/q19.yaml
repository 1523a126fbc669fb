# The ten highest bids on each auction, numbered.
source: {file: bid.jsonl}
stages:
  - service: top
    config: {k: 10, by: price, per: auction}
  - service: running
    config:
      by: auction
      values: {rank_number: count()}
sink: {file: q19.jsonl}
