# The bids on some auctions.
source: {file: bid.jsonl}
stages:
  - service: filter
    config: {where: auction % 123 == 0}
  - service: select
    config:
      fields: [auction, price]
sink: {file: q2.jsonl}
