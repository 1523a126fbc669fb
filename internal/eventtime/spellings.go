package eventtime

import (
	"strings"
	"time"
)

// regular is the short way through yearFirst, for 2024-03-05T01:12:34 with any fraction and Z.
func regular(s string) (r reading, ok bool) {
	const length = len(time.DateTime)
	if len(s) < length || s[4] != '-' || s[7] != '-' || s[10] != 'T' && s[10] != ' ' || s[13] != ':' || s[16] != ':' {
		return r, false
	}
	century, year, month, day := pair(s[0], s[1]), pair(s[2], s[3]), pair(s[5], s[6]), pair(s[8], s[9])
	hours, minutes, seconds := pair(s[11], s[12]), pair(s[14], s[15]), pair(s[17], s[18])
	c := cursor{text: s, at: length, failed: century > 99 || year > 99 || hours > 23 || minutes > 59 || seconds > 59}
	c.date(&r, 100*century+year, month, day)
	r.seconds += int64(hours*3600 + minutes*60 + seconds)
	if c.next('.') {
		r.nanos = c.fraction()
	}
	r.zoned = c.next('Z')
	return r, !c.failed && c.done()
}

// pair is the number that two digits make, or over 99 if they are not digits.
func pair(tens, units byte) int {
	if units-'0' > 9 {
		return 100
	}
	return 10*int(tens-'0') + int(units-'0')
}

// yearFirst reads a date such as 2024-03-05, 2024/3/5 or 20240305T, and any time of day and zone.
func yearFirst(s string) (reading, bool) {
	if r, ok := regular(s); ok {
		return r, true
	}
	c := cursor{text: s}
	var r reading
	year := c.number(4, 4)
	if c.failed {
		return r, false
	}
	if c.atDigit() {
		month, day := c.number(2, 2), c.number(2, 2)
		c.date(&r, year, month, day)
		c.require(c.skip("T t_-"))
		c.packedClock(&r)
	} else {
		c.require(c.skip("-/."))
		month := c.number(1, 2)
		c.require(c.skip("-/."))
		c.date(&r, year, month, c.number(1, 2))
		if c.skip("T t_") {
			c.spaces()
			c.clock(&r)
		}
	}
	c.zone(&r)
	return r, !c.failed
}

// yearLast reads a date such as 05.03.2024, 5 Mar 2024, March 5, 2024 or 05/Mar/2024,
// perhaps after the day of the week, and any time of day and zone.
func yearLast(s string) (reading, bool) {
	if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") { // as in a web server's log
		s = s[1 : len(s)-1]
	}
	c := cursor{text: s}
	var r reading
	if _, found := name(&c, time.Sunday, time.Saturday); found {
		c.next(',')
		c.spaces()
	}
	month, day := c.monthAndDay()
	if rest := c.text[c.at:]; len(rest) > 2 && strings.Contains(rest[:3], ":") { // C's ctime has the year after the time
		split := max(c.at, len(s)-len(" 2006"))
		year := cursor{text: s[split:]}
		year.require(year.next(' '))
		c.date(&r, year.number(4, 4), month, day)
		c.require(!year.failed)
		c.text = s[:split]
		c.clock(&r)
	} else {
		c.date(&r, c.number(4, 4), month, day)
		if c.skip(":, ") {
			c.spaces()
			c.pass("at ")
			c.clock(&r)
		}
	}
	c.zone(&r)
	return r, !c.failed
}

// monthAndDay reads them, and what follows them. In digits they must have points, since only then is the day always first.
func (c *cursor) monthAndDay() (month, day int) {
	named, monthFirst := name(c, time.January, time.December)
	if monthFirst {
		c.next('-')
		c.spaces()
	}
	day = c.number(1, 2)
	_ = c.pass("st") || c.pass("nd") || c.pass("rd") || c.pass("th")
	if !monthFirst {
		pointed := c.next('.')
		c.skip("-/")
		c.spaces()
		if pointed && c.atDigit() {
			month = c.number(1, 2)
			c.require(c.next('.'))
			c.spaces()
			return month, day
		}
		named, _ = name(c, time.January, time.December)
	}
	c.require(c.skip(",-/ ") || !monthFirst)
	c.spaces()
	return int(named), day
}

// daysBefore counts those before each month of a year that is not a leap year.
var daysBefore = [13]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// date starts r at a day's midnight. It is time.Date at a fraction of the cost in Wasm.
func (c *cursor) date(r *reading, year, month, day int) {
	c.require(month >= 1 && month <= 12 && day >= 1 && day <= 31)
	if c.failed {
		return
	}
	days, length := daysBefore[month-1]+day-1, daysBefore[month]-daysBefore[month-1]
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		if month == 2 {
			length++
		} else if month > 2 {
			days++
		}
	}
	const daysTo1970 = 719162
	past := year - 1
	days += 365*past + past/4 - past/100 + past/400 - daysTo1970
	r.seconds = int64(days) * secondsPerDay
	r.noDay = day > length
}

// clock adds a time of day such as 8:05, 08:05:03.25 or 8:05 PM.
func (c *cursor) clock(r *reading) {
	hours := c.number(1, 2)
	var minutes, seconds int
	hasMinutes := c.next(':')
	if hasMinutes {
		minutes = c.number(1, 2)
	}
	if hasMinutes && c.next(':') {
		seconds = c.number(1, 2)
		if c.next('.') || c.next(',') {
			r.nanos = c.fraction()
		} else if c.next(':') {
			r.nanos = int64(c.number(3, 3)) * 1e6
		}
	}
	c.spaces()
	if c.at+2 <= len(c.text) && c.text[c.at+1]|0x20 == 'm' && (c.pass("AM") || c.pass("PM")) {
		c.require(hours <= 12)
		hours %= 12
		if c.text[c.at-2]|0x20 == 'p' {
			hours += 12
		}
	} else {
		c.require(hasMinutes)
	}
	c.addClock(r, hours, minutes, seconds)
}

// packedClock adds a time of day such as 0805 or 080503.25, or one with colons.
func (c *cursor) packedClock(r *reading) {
	if strings.Contains(c.text[c.at:min(c.at+3, len(c.text))], ":") {
		c.clock(r)
		return
	}
	hours, minutes, seconds := c.number(2, 2), c.number(2, 2), 0
	if c.atDigit() {
		seconds = c.number(2, 2)
		if c.skip(".,") {
			r.nanos = c.fraction()
		}
	}
	c.addClock(r, hours, minutes, seconds)
}

// addClock takes 24:00 for the next midnight, and a leap second for the one before it.
func (c *cursor) addClock(r *reading, hours, minutes, seconds int) {
	c.require(hours < 24 && minutes < 60 && seconds <= 60 || hours == 24 && minutes+seconds == 0 && r.nanos == 0)
	r.seconds += int64(hours*3600 + minutes*60 + min(seconds, 59))
}

// zone reads the rest: nothing, an offset, an abbreviation such as CET, or one after the other.
func (c *cursor) zone(r *reading) {
	c.spaces()
	if c.done() || c.failed {
		return
	}
	start := c.at
	offset := c.offset()
	if c.failed {
		*c = cursor{text: c.text, at: start}
		r.zoneName = c.abbreviation()
	} else {
		r.seconds -= offset
		r.zoned = true
		if c.next(' ') {
			c.abbreviation()
		}
	}
	c.require(c.done())
}

func (c *cursor) abbreviation() string {
	word := c.letters()
	c.require(len(word) >= 3 && len(word) <= 5 && word == strings.ToUpper(word))
	return word
}
