# The bids in category 10, each with its auction. No bid is five seconds from its auction's start.
source:
  - {name: auction, file: auction.jsonl}
  - {name: bid, file: bid.jsonl}
order: dateTime
stages:
  - service: join
    config:
      left: {source: auction, where: category == 10, key: id}
      right: {source: bid, key: auction}
      time: dateTime
      within: 5s
      lateness: 0s
  - service: select
    config:
      fields:
        auction: right.auction
        bidder: right.bidder
        price: right.price
        channel: right.channel
        url: right.url
        bid_dateTime: right.dateTime
        bid_extra: right.extra
        itemName: left.itemName
        description: left.description
        initialBid: left.initialBid
        reserve: left.reserve
        auction_dateTime: left.dateTime
        expires: left.expires
        seller: left.seller
        category: left.category
        auction_extra: left.extra
sink: {file: q20.jsonl}
