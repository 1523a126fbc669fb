package eventtime

import (
	"time"

	"github.com/weir/weir/operators/internal/wire"
)

// minuteSize is the length of "2006-01-02T15:04".
const minuteSize = 16

// minute is a date, hour and minute. The next record most often has the same.
type minute struct {
	text       [2]uint64
	known      bool
	utc, local int64 // in seconds since the epoch, read as UTC and in the parser's zone
}

// iso reads a date with the year first, then optionally a time, then optionally a zone.
func (p *Parser) iso(s string) (int64, bool) {
	c := cursor{text: s, at: minuteSize}
	var text [2]uint64
	if len(s) >= minuteSize {
		text = [2]uint64{wire.Word([]byte(s[:8])), wire.Word([]byte(s[8:minuteSize]))}
	}
	if !p.last.known || text[0] != p.last.text[0] || text[1] != p.last.text[1] {
		c.at = 0
		p.last = c.minute(p.zone)
		p.last.text, p.last.known = text, !c.failed && c.at == minuteSize
	}
	var nanos int64
	if c.next(':') {
		nanos = c.seconds()
	}
	seconds := p.last.local
	if c.next('Z') {
		seconds = p.last.utc
	} else if c.at < len(s) {
		seconds = p.last.utc - c.offset()
	}
	return seconds*1e9 + nanos, !c.failed && c.at == len(s) && inRange(seconds)
}

// cursor reads text, and remembers whether anything was amiss.
type cursor struct {
	text   string
	at     int
	failed bool
}

func (c *cursor) require(ok bool) { c.failed = c.failed || !ok }

// next passes b if it comes next.
func (c *cursor) next(b byte) bool {
	if c.at < len(c.text) && c.text[c.at] == b {
		c.at++
		return true
	}
	return false
}

// skip passes one of the bytes if it comes next.
func (c *cursor) skip(bytes string) bool {
	for i := range len(bytes) {
		if c.next(bytes[i]) {
			return true
		}
	}
	return false
}

// number reads from least to most digits.
func (c *cursor) number(least, most int) int {
	n, at, end := 0, c.at, min(c.at+most, len(c.text))
	for ; at < end && c.text[at]-'0' <= 9; at++ {
		n = n*10 + int(c.text[at]-'0')
	}
	c.require(at-c.at >= least)
	c.at = at
	return n
}

func (c *cursor) minute(zone *time.Location) minute {
	year := c.number(4, 4)
	c.require(c.skip("-/"))
	month := time.Month(c.number(1, 2))
	c.require(c.skip("-/"))
	day := c.number(1, 2)
	var hours, minutes int
	if c.skip("T t") {
		hours = c.number(1, 2)
		c.require(c.next(':'))
		minutes = c.number(2, 2)
	}
	if c.require(month >= 1 && month <= 12 && day >= 1 && hours < 24 && minutes < 60); c.failed {
		return minute{}
	}
	utc := time.Date(year, month, day, hours, minutes, 0, 0, time.UTC)
	c.require(day <= 28 || utc.Day() == day)
	m := minute{utc: utc.Unix(), local: utc.Unix()}
	if zone != time.UTC {
		m.local = time.Date(year, month, day, hours, minutes, 0, 0, zone).Unix()
	}
	return m
}

var fractionUnits = [10]int64{0, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// seconds reads them, with any fraction, as nanoseconds. A leap second counts as the one before.
func (c *cursor) seconds() int64 {
	seconds := c.number(2, 2)
	c.require(seconds <= 60)
	nanos := int64(min(seconds, 59)) * 1e9
	if c.next('.') || c.next(',') {
		start := c.at
		fraction := c.number(1, 9)
		nanos += int64(fraction) * fractionUnits[c.at-start]
		for c.at < len(c.text) && c.text[c.at]-'0' <= 9 {
			c.at++
		}
	}
	return nanos
}

// offset reads a zone, as seconds east of UTC.
func (c *cursor) offset() int64 {
	c.next(' ')
	if rest := c.text[c.at:]; rest == "Z" || rest == "z" || rest == "UTC" || rest == "GMT" {
		c.at = len(c.text)
		return 0
	}
	sign := int64(-1)
	if !c.next('-') {
		sign = 1
		c.require(c.next('+'))
	}
	hours, minutes := c.number(2, 2), 0
	if c.next(':') || c.at < len(c.text) {
		minutes = c.number(2, 2)
	}
	c.require(hours < 24 && minutes < 60)
	return sign * int64(hours*3600+minutes*60)
}
