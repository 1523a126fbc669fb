package main

import (
	"fmt"
	"strings"
)

const (
	shortBid        = `auction, bidder, price, "dateTime", extra`
	shortBidColumns = "auction, bidder, price, dateTime TIMESTAMP, extra STRING"
	// validBids are those made while their auctions were open.
	validBids = `auction a JOIN bid b ON a.id = b.auction AND b."dateTime" BETWEEN a."dateTime" AND a.expires`

	duckTenSeconds = `time_bucket(INTERVAL 10 SECOND, "dateTime")`
	duckDay        = `date_trunc('day', "dateTime")`
	flinkDays      = `TABLE(TUMBLE(TABLE bid, DESCRIPTOR("dateTime"), INTERVAL '1' DAY))`
	flinkDay       = `FLOOR("dateTime" TO DAY)`
)

func flinkTenSeconds(table string) string {
	return `TABLE(TUMBLE(TABLE ` + table + `, DESCRIPTOR("dateTime"), INTERVAL '10' SECOND))`
}

// byLevel counts some things in all, and at three levels of price. It returns the SQL and the columns' names.
func byLevel(things ...string) (sql, names string) {
	for _, thing := range things {
		count := "count(DISTINCT " + thing + ")"
		if thing == "bid" {
			count = "count(*)"
		}
		sql += fmt.Sprintf(", %s AS total_%ss", count, thing)
		names += fmt.Sprintf(", total_%ss", thing)
		for i, level := range []string{"price < 10000", "price >= 10000 AND price < 1000000", "price >= 1000000"} {
			sql += fmt.Sprintf(", %s FILTER (WHERE %s) AS rank%d_%ss", count, level, i+1, thing)
			names += fmt.Sprintf(", rank%d_%ss", i+1, thing)
		}
	}
	return sql, names
}

// in returns the query, with Flink's SQL made from DuckDB's by pairs of old and new text.
func (q sqlQuery) in(flinkWords ...string) sqlQuery {
	q.flink = strings.NewReplacer(flinkWords...).Replace(q.sql)
	return q
}

var auctionsAndBids, personsAndAuctions = []table{auctionTable, bidTable}, []table{personTable, auctionTable}

// nexmarkInSQL has q0 to q22. One with no tables reads the bids.
func nexmarkInSQL() []sqlQuery {
	first := firstInSQL()
	return append(first, laterInSQL()[len(first):]...)
}

func firstInSQL() []sqlQuery {
	return []sqlQuery{
		0: {result: columnsOf(shortBidColumns), sql: `SELECT ` + shortBid + ` FROM bid`},
		1: {
			result: columnsOf("auction, bidder, dateTime TIMESTAMP, price DOUBLE, extra STRING"),
			sql:    `SELECT auction, bidder, "dateTime", price * 0.908 AS price, extra FROM bid`,
		},
		2: {result: columnsOf("auction, price"), sql: `SELECT auction, price FROM bid WHERE mod(auction, 123) = 0`},
		3: {
			tables: personsAndAuctions, result: columnsOf("name STRING, city STRING, state STRING, id"),
			sql: `SELECT name, city, state, a.id FROM person p JOIN auction a ON p.id = a.seller WHERE category = 10 AND state IN ('OR', 'ID', 'CA')`,
		},
		4: {
			tables: auctionsAndBids, result: columnsOf("category, final DOUBLE"),
			sql: `SELECT category, avg(CAST(best AS DOUBLE)) AS "final"
				FROM (SELECT category, max(price) AS best FROM ` + validBids + ` GROUP BY id, category) GROUP BY category`,
		},
		5: {
			result: columnsOf("auction, num"),
			sql: `SELECT auction, count(*) AS num FROM bid, range(5) AS back(steps)
				GROUP BY auction, epoch_ms("dateTime") // 2000 - steps QUALIFY num = max(num) OVER (PARTITION BY epoch_ms("dateTime") // 2000 - steps)`,
			flink: `SELECT auction, num FROM (SELECT *, RANK() OVER (PARTITION BY opened ORDER BY num DESC) AS place
				FROM (SELECT auction, count(*) AS num, window_start AS opened
					FROM TABLE(HOP(TABLE bid, DESCRIPTOR("dateTime"), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
					GROUP BY auction, window_start, window_end)) WHERE place = 1`,
		},
		6: {
			tables: auctionsAndBids, result: columnsOf("seller, mean DOUBLE"),
			sql: `SELECT seller, avg(CAST(best AS DOUBLE)) OVER (PARTITION BY seller ORDER BY expires, id ROWS BETWEEN 9 PRECEDING AND CURRENT ROW) AS mean
				FROM (SELECT id, seller, expires, max(price) AS best FROM ` + validBids + ` GROUP BY id, seller, expires)`,
		},
		7: {
			result: columnsOf(shortBidColumns),
			sql:    `SELECT ` + shortBid + ` FROM bid QUALIFY price = max(price) OVER (PARTITION BY ` + duckTenSeconds + `)`,
			flink: `SELECT ` + shortBid + ` FROM bid JOIN (SELECT max(price) AS best, window_start AS opened, window_end AS closed
				FROM ` + flinkTenSeconds("bid") + ` GROUP BY window_start, window_end) ON price = best AND "dateTime" >= opened AND "dateTime" < closed`,
		},
		8: {
			tables: personsAndAuctions, result: columnsOf("id, name STRING, window_start TIMESTAMP"),
			sql: `SELECT id, name, ` + duckTenSeconds + ` AS window_start FROM person
				WHERE (id, window_start) IN (SELECT (seller, ` + duckTenSeconds + `) FROM auction)`,
			flink: `SELECT id, name, window_start FROM ` + flinkTenSeconds("person") + `
				WHERE (id, window_start) IN (SELECT seller, window_start FROM ` + flinkTenSeconds("auction") + `)`,
		},
		9: {
			tables: auctionsAndBids, result: columnsOf(auctionColumns + ", auction, bidder, price, bid_dateTime TIMESTAMP, bid_extra STRING"),
			sql: `SELECT ` + auctionTable.columns.list(`"%[1]s"`) + `, auction, bidder, price, bid_dateTime, bid_extra
				FROM (SELECT a.*, auction, bidder, price, b."dateTime" AS bid_dateTime, b.extra AS bid_extra,
					ROW_NUMBER() OVER (PARTITION BY id ORDER BY price DESC, b."dateTime") AS place FROM ` + validBids + `) WHERE place = 1`,
		},
		10: sqlQuery{
			result: columnsOf(shortBidColumns + ", dt STRING, hm STRING"), folders: "dt, hm",
			sql: `SELECT ` + shortBid + `, strftime("dateTime", '%Y-%m-%d') AS dt, strftime("dateTime", '%H:%M') AS hm FROM bid`,
		}.in("strftime", "DATE_FORMAT", "%Y-%m-%d", "yyyy-MM-dd", "%H:%M", "HH:mm"),
	}
}

func laterInSQL() []sqlQuery {
	bidCounts, bidCountColumns := byLevel("bid")
	allCounts, allCountColumns := byLevel("bid", "bidder", "auction")
	return []sqlQuery{
		11: {
			result: columnsOf("bidder, window_start TIMESTAMP, window_end TIMESTAMP, bids"), flinkStreams: true,
			sql: `SELECT bidder, min(t) AS window_start, max(t) + INTERVAL 10 SECOND AS window_end, count(*) AS bids
				FROM (SELECT *, count_if(opens) OVER (PARTITION BY bidder ORDER BY t) AS session
					FROM (SELECT bidder, "dateTime" AS t,
						coalesce(t - lag(t) OVER (PARTITION BY bidder ORDER BY t) >= INTERVAL 10 SECOND, true) AS opens FROM bid))
				GROUP BY bidder, session`,
			// Flink joins sessions that only touch, so its gap is a millisecond less.
			flink: `SELECT bidder, SESSION_START("dateTime", INTERVAL '9.999' SECOND),
					SESSION_END("dateTime", INTERVAL '9.999' SECOND) + INTERVAL '0.001' SECOND, count(*)
				FROM bid GROUP BY bidder, SESSION("dateTime", INTERVAL '9.999' SECOND)`,
		},
		12: {result: columnsOf("bidder, bids"), byClock: true, sql: `SELECT bidder, count(*) AS bids FROM bid GROUP BY bidder`},
		13: {
			tables: []table{bidTable, sideTable}, result: columnsOf("auction, bidder, price, dateTime TIMESTAMP, value STRING"),
			sql: `SELECT auction, bidder, price, "dateTime", "value" FROM bid JOIN side ON mod(auction, 10000) = "key"`,
		},
		14: {
			result: columnsOf("auction, bidder, dateTime TIMESTAMP, price DOUBLE, bidTimeType STRING, extra STRING, c_counts"),
			sql: `SELECT auction, bidder, "dateTime", price * 0.908 AS price,
					CASE WHEN hour("dateTime") BETWEEN 8 AND 18 THEN 'dayTime' WHEN hour("dateTime") IN (7, 19) THEN 'otherTime' ELSE 'nightTime' END
					AS bidTimeType, extra, char_length(extra) - char_length(replace(extra, 'c', '')) AS c_counts
				FROM bid WHERE bid.price * 0.908 > 1000000 AND bid.price * 0.908 < 50000000`,
		},
		// As a batch, Flink copies each bid for each distinct count, and takes several times as long.
		15: {
			result: columnsOf("window_start TIMESTAMP" + allCountColumns), flinkStreams: true,
			sql:   `SELECT ` + duckDay + ` AS window_start` + allCounts + ` FROM bid GROUP BY ALL`,
			flink: `SELECT window_start` + allCounts + ` FROM ` + flinkDays + ` GROUP BY window_start, window_end`,
		},
		16: {
			result: columnsOf("channel STRING, window_start TIMESTAMP, minute STRING" + allCountColumns), flinkStreams: true,
			sql: `SELECT channel, ` + duckDay + ` AS window_start, strftime(max("dateTime"), '%H:%M') AS "minute"` + allCounts + ` FROM bid GROUP BY ALL`,
			flink: `SELECT channel, window_start, DATE_FORMAT(max(CAST("dateTime" AS TIMESTAMP(3))), 'HH:mm')` + allCounts + `
				FROM ` + flinkDays + ` GROUP BY channel, window_start, window_end`,
		},
		17: sqlQuery{
			result: columnsOf("auction, window_start TIMESTAMP" + bidCountColumns + ", min_price, max_price, avg_price DOUBLE, sum_price"),
			sql: `SELECT auction, ` + duckDay + ` AS window_start` + bidCounts + `, min(price) AS min_price, max(price) AS max_price,
				avg(CAST(price AS DOUBLE)) AS avg_price, sum(price) AS sum_price FROM bid GROUP BY auction, ` + duckDay,
		}.in(duckDay, flinkDay),
		// DuckDB 1.5 swaps the two columns in its result if they are named in the other order.
		18: sqlQuery{
			result: bidTable.columns,
			sql: `SELECT ` + bidTable.columns.list(`"%[1]s"`) + `
				FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction, bidder ORDER BY "dateTime" DESC) AS place FROM bid) WHERE place = 1`,
		}.in("BY auction, bidder", "BY bidder, auction"),
		19: {
			result: columnsOf(bidColumns + ", rank_number"),
			sql: `SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, "dateTime") AS rank_number FROM bid)
				WHERE rank_number <= 10`,
		},
		20: {
			tables: auctionsAndBids,
			result: columnsOf(`auction, bidder, price, channel STRING, url STRING, bid_dateTime TIMESTAMP, bid_extra STRING, itemName STRING,
				description STRING, initialBid, reserve, auction_dateTime TIMESTAMP, expires TIMESTAMP, seller, category, auction_extra STRING`),
			sql: `SELECT auction, bidder, price, channel, url, b."dateTime" AS bid_dateTime, b.extra AS bid_extra, itemName, description, initialBid,
					reserve, a."dateTime" AS auction_dateTime, expires, seller, category, a.extra AS auction_extra
				FROM auction a JOIN bid b ON a.id = b.auction WHERE category = 10`,
		},
		21: {
			result: columnsOf("auction, bidder, price, channel STRING, channel_id STRING"),
			sql: `SELECT * FROM (SELECT auction, bidder, price, channel,
					CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
					ELSE regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id FROM bid) WHERE channel_id <> ''`,
		},
		22: sqlQuery{
			result: columnsOf("auction, bidder, price, channel STRING, dir1 STRING, dir2 STRING, dir3 STRING"),
			sql: `SELECT auction, bidder, price, channel,
				split_part(url, '/', 4) AS dir1, split_part(url, '/', 5) AS dir2, split_part(url, '/', 6) AS dir3 FROM bid`,
		}.in("split_part", "SPLIT_INDEX", "4)", "3)", "5)", "4)", "6)", "5)"),
	}
}
