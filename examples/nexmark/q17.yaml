# Each day's bids and prices for each auction.
source: {file: bid.jsonl}
stages:
  - service: aggregate
    config:
      by: auction
      window: day
      time: dateTime
      values:
        total_bids: count()
        rank1_bids: count_if(price < 10000)
        rank2_bids: count_if(price >= 10000 and price < 1000000)
        rank3_bids: count_if(price >= 1000000)
        min_price: min(price)
        max_price: max(price)
        avg_price: avg(price)
        sum_price: sum(price)
sink: {file: q17.jsonl}
