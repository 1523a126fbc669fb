# Each day's bids, bidders and auctions, at three levels of price.
source: {file: bid.jsonl}
stages:
  - service: aggregate
    config:
      window: day
      time: dateTime
      values:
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
sink: {file: q15.jsonl}
