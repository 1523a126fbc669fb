# The bids in a range of prices, with their time of day and a count of letters.
source: {file: bid.jsonl}
stages:
  - service: filter
    config: {where: price * 0.908 > 1000000 and price * 0.908 < 50000000}
  - service: select
    config:
      fields:
        auction: auction
        bidder: bidder
        price: price * 0.908
        bidTimeType: >
          case when hour(dateTime) between 8 and 18 then "dayTime"
          when hour(dateTime) in (7, 19) then "otherTime" else "nightTime" end
        dateTime: dateTime
        extra: extra
        c_counts: length(extra) - length(replace(extra, "c", ""))
sink: {file: q14.jsonl}
