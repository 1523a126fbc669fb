# Each auction with its winning bid.
source:
  - {name: auction, file: auction.jsonl}
  - {name: bid, file: bid.jsonl}
order: dateTime
stages:
  - service: join
    config:
      left: {source: auction, key: id}
      right: {source: bid, key: auction}
      time: dateTime
      within: 5s
      lateness: 0s
  - service: filter
    config: {where: right.dateTime between left.dateTime and left.expires}
  - service: top
    config: {k: 1, by: right.price, per: left.id}
  - service: select
    config:
      fields:
        id: left.id
        itemName: left.itemName
        description: left.description
        initialBid: left.initialBid
        reserve: left.reserve
        dateTime: left.dateTime
        expires: left.expires
        seller: left.seller
        category: left.category
        extra: left.extra
        auction: right.auction
        bidder: right.bidder
        price: right.price
        bid_dateTime: right.dateTime
        bid_extra: right.extra
sink: {file: q9.jsonl}
