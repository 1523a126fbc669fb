# Each bid, with a value from a table.
source: {file: bid.jsonl}
stages:
  - service: select
    config:
      fields: [auction, bidder, price, dateTime]
  - service: lookup
    files: {table: side.csv}
    config: {by: auction % 10000, column: key, unmatched: drop}
sink: {file: q13.jsonl}
