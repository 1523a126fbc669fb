# Each bid, with the folders of its URL.
source: {file: bid.jsonl}
stages:
  - service: select
    config:
      fields:
        auction: auction
        bidder: bidder
        price: price
        channel: channel
        dir1: split_part(url, "/", 4)
        dir2: split_part(url, "/", 5)
        dir3: split_part(url, "/", 6)
sink: {file: q22.jsonl}
