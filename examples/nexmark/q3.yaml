# Who in Oregon, Idaho or California is selling in category 10?
source:
  - {name: person, file: person.jsonl}
  - {name: auction, file: auction.jsonl}
order: dateTime
stages:
  - service: join
    config:
      left: {source: person, where: 'state in ("OR", "ID", "CA")', key: id}
      right: {source: auction, where: category == 10, key: seller}
  - service: select
    config:
      fields: {name: left.name, city: left.city, state: left.state, id: right.id}
sink: {file: q3.jsonl}
