package eventtime

import "time"

// iso reads a date with the year first, then optionally a time, then optionally a zone.
func (p *Parser) iso(s string) (int64, bool) {
	c := cursor{text: s}
	wall := c.minute()
	var nanos int64
	if c.next(':') {
		nanos = c.seconds()
	}
	seconds := wall.Unix()
	if c.at < len(s) {
		seconds -= c.offset()
	} else if p.zone != time.UTC {
		seconds = time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, p.zone).Unix()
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

// minute reads up to the minutes, as if in UTC.
func (c *cursor) minute() time.Time {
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
		return time.Time{}
	}
	t := time.Date(year, month, day, hours, minutes, 0, 0, time.UTC)
	c.require(day <= 28 || t.Day() == day)
	return t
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
