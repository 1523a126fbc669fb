# Each bidder's last bid on each auction.
source: {file: bid.jsonl}
stages:
  - service: top
    config: {k: 1, by: dateTime, per: [bidder, auction]}
sink: {file: q18.jsonl}
