# The persons who joined and opened an auction within the same ten seconds.
source:
  - {name: person, file: person.jsonl}
  - {name: auction, file: auction.jsonl}
order: dateTime
stages:
  - service: select
    config:
      fields: {person: 'coalesce(seller, id)', name: name, seller: seller, dateTime: dateTime}
  - service: aggregate
    config:
      by: person
      values: {name: 'arg_min(name, person)', auctions: count(seller)}
      window: 10s
      time: dateTime
  - service: filter
    config: {where: name is not null and auctions > 0}
  - service: select
    config:
      fields: {id: person, name: name, window_start: window_start}
sink: {file: q8.jsonl}
