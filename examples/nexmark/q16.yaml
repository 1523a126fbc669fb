# The same for each channel, with the time of its latest bid.
source: {file: bid.jsonl}
stages:
  - service: aggregate
    config:
      by: channel
      window: day
      time: dateTime
      values:
        latest: max(dateTime)
        total_bids: count()
        rank1_bids: count_if(price < 10000)
        rank2_bids: count_if(price >= 10000 and price < 1000000)
        rank3_bids: count_if(price >= 1000000)
        total_bidders: count_distinct(bidder)
        rank1_bidders: count_distinct(if(price < 10000, bidder, null))
        rank2_bidders: count_distinct(if(price >= 10000 and price < 1000000, bidder, null))
        rank3_bidders: count_distinct(if(price >= 1000000, bidder, null))
        total_auctions: count_distinct(auction)
        rank1_auctions: count_distinct(if(price < 10000, auction, null))
        rank2_auctions: count_distinct(if(price >= 10000 and price < 1000000, auction, null))
        rank3_auctions: count_distinct(if(price >= 1000000, auction, null))
  - service: select
    config:
      add: {minute: 'format_time(latest, "%H:%M")'}
      drop: [latest]
sink: {file: q16.jsonl}
