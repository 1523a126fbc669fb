package main

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

const (
	round, auctionsARound = 50, 3

	firstID, firstCategory, categories = 1000, 10, 5
	// Sellers and bidders are among the latest activePersons, and bids are on the latest openAuctions.
	activePersons, openAuctions = 1000, 100
	// lead is how many persons and auctions may be named before they exist.
	lead = 10
	// One person or auction in hotSpan draws most of the traffic, until the next such.
	hotSpan = 100
)

// Events are a millisecond apart, so no two have one time. After 15 seconds the day changes.
var opening = time.Date(2025, time.March, 1, 23, 59, 45, 0, time.UTC)

var (
	states   = []string{"AZ", "CA", "ID", "OR", "WA", "WY"}
	cities   = []string{"Tucson", "Fresno", "Boise", "Salem", "Tacoma", "Casper"}
	channels = []string{"Google", "Facebook", "Baidu", "Apple"}
)

// site is how far the auction site has come.
type site struct {
	random                   *rand.Rand
	event, persons, auctions int
}

func (s *site) writePerson(w io.Writer) {
	place := s.random.IntN(len(states))
	fmt.Fprintf(w, `{"id":%d,"name":"%s %s","emailAddress":"%s@%s.example","creditCard":"0000 %04d %04d %04d","city":"%s","state":"%s",`+
		`"dateTime":"%s","extra":"%s"}`+"\n",
		firstID+s.persons, s.word(6), s.word(7), s.word(7), s.word(5), s.random.IntN(1e4), s.random.IntN(1e4), s.random.IntN(1e4),
		cities[place], states[place], s.timeAfter(0), s.word(130))
	s.persons++
}

func (s *site) writeAuction(w io.Writer) {
	const longest = 2 * openAuctions * round / auctionsARound // in events
	seller, initial := s.choose(s.persons, activePersons, 4, 0), s.price()
	fmt.Fprintf(w, `{"id":%d,"itemName":"%s","description":"%s","initialBid":%d,"reserve":%d,"dateTime":"%s","expires":"%s",`+
		`"seller":%d,"category":%d,"extra":"%s"}`+"\n",
		firstID+s.auctions, s.word(12), s.word(50), initial, initial+s.price(), s.timeAfter(0), s.timeAfter(1+s.random.IntN(longest)),
		seller, firstCategory+s.random.IntN(categories), s.word(390))
	s.auctions++
}

func (s *site) writeBid(w io.Writer) {
	channel, query := channels[s.random.IntN(len(channels))], ""
	if s.random.IntN(2) == 0 {
		number := s.random.IntN(10_000)
		channel = "channel-" + strconv.Itoa(number)
		if number%10 != 0 {
			query = "&channel_id=" + strconv.Itoa(number*7919)
		}
	}
	fmt.Fprintf(w, `{"auction":%d,"bidder":%d,"price":%d,"channel":"%s","url":"https://shop.example/%s/%s/%s/item.htm?query=1%s",`+
		`"dateTime":"%s","extra":"%s"}`+"\n",
		s.choose(s.auctions, openAuctions, 2, 0), s.choose(s.persons, activePersons, 4, 1), s.price(), channel,
		s.word(4), s.word(4), s.word(4), query, s.timeAfter(0), s.word(68))
}

// choose returns the id of one of the latest of count things one time in odds, and otherwise that of the hot one.
func (s *site) choose(count, latest, odds, hotOffset int) int {
	if s.random.IntN(odds) > 0 {
		return firstID + (count-1)/hotSpan*hotSpan + hotOffset
	}
	first := max(count-latest, 0)
	return firstID + first + s.random.IntN(count-first+lead)
}

// price is in cents, from a dollar to a million, with as many in each decade.
func (s *site) price() int { return int(math.Round(100 * math.Pow(10, 6*s.random.Float64()))) }

// word has about as many letters as size.
func (s *site) word(size int) []byte {
	letters := make([]byte, size-size/5+s.random.IntN(2*(size/5)+1))
	for i := range letters {
		letters[i] = 'a' + byte(s.random.IntN(26))
	}
	return letters
}

func (s *site) timeAfter(events int) string {
	return opening.Add(time.Duration(s.event+events) * time.Millisecond).Format("2006-01-02 15:04:05.000")
}
