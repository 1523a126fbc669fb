# Log the bids, in a folder for each minute.
source: {file: bid.jsonl}
stages:
  - service: select
    config:
      fields:
        auction: auction
        bidder: bidder
        price: price
        dateTime: dateTime
        extra: extra
        dt: format_time(dateTime, "%Y-%m-%d")
        hm: format_time(dateTime, "%H:%M")
sink: {folder: q10, by: [dt, hm]}
