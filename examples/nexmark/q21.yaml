# The bids whose channel has an id, by its name or in the URL.
source: {file: bid.jsonl}
stages:
  - service: select
    config:
      fields:
        auction: auction
        bidder: bidder
        price: price
        channel: channel
        channel_id: >
          case lower(channel) when "apple" then "0" when "google" then "1" when "facebook" then "2" when "baidu" then "3"
          else regexp_extract(url, "(&|^)channel_id=([^&]*)", 2) end
  - service: filter
    config: {where: channel_id != ""}
sink: {file: q21.jsonl}
