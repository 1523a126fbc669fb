package eventtime

import (
	"strings"
	"time"
)

// cursor reads text, and remembers whether anything was amiss.
type cursor struct {
	text   string
	at     int
	failed bool
}

func (c *cursor) require(ok bool) { c.failed = c.failed || !ok }

func (c *cursor) done() bool { return c.at == len(c.text) }

func (c *cursor) atDigit() bool { return c.at < len(c.text) && c.text[c.at]-'0' <= 9 }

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

// pass passes text, in either case, if it comes next.
func (c *cursor) pass(text string) bool {
	end := c.at + len(text)
	if end > len(c.text) || !strings.EqualFold(c.text[c.at:end], text) {
		return false
	}
	c.at = end
	return true
}

// spaces passes any, with those that do not break a line, which locales put before AM.
func (c *cursor) spaces() {
	for c.next(' ') || c.at < len(c.text) && c.text[c.at] >= 0x80 && (c.pass("\u00a0") || c.pass("\u202f")) {
		continue
	}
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

var fractionUnits = [10]int64{0, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// fraction reads the digits after a point as billionths.
func (c *cursor) fraction() int64 {
	start := c.at
	digits := c.number(1, 9)
	billionths := int64(digits) * fractionUnits[c.at-start]
	for c.atDigit() {
		c.at++
	}
	return billionths
}

// letters reads a run of them.
func (c *cursor) letters() string {
	start := c.at
	for c.at < len(c.text) && c.text[c.at]|0x20-'a' < 26 {
		c.at++
	}
	return c.text[start:c.at]
}

// name passes three or more letters that begin the English name of one of the values, and returns that value.
func name[T interface {
	time.Month | time.Weekday
	String() string
}](c *cursor, first, last T) (value T, found bool) {
	start := c.at
	word := c.letters()
	for value = first; value <= last && len(word) >= 3; value++ {
		if full := value.String(); len(word) <= len(full) && strings.EqualFold(word, full[:len(word)]) {
			c.next('.')
			return value, true
		}
	}
	c.at = start
	return 0, false
}

// offset reads a zone such as Z, +01:00 or GMT+8, as seconds east of UTC.
func (c *cursor) offset() int64 {
	if c.skip("Zz") {
		return 0
	}
	leastDigits := 2
	if c.pass("UTC") || c.pass("GMT") {
		if c.done() {
			return 0
		}
		leastDigits = 1
	}
	sign := int64(-1)
	if !c.next('-') {
		sign = 1
		c.require(c.next('+'))
	}
	hours, minutes := c.number(leastDigits, 2), 0
	if c.next(':') || c.atDigit() {
		minutes = c.number(2, 2)
	}
	c.require(hours < 24 && minutes < 60)
	return sign * int64(hours*3600+minutes*60)
}

// offsetOf reads text that is only an offset.
func offsetOf(text string) (seconds int64, ok bool) {
	c := cursor{text: text}
	seconds = c.offset()
	return seconds, !c.failed && c.done()
}
