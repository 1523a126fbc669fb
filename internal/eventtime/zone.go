package eventtime

import (
	"errors"
	"math"
	"strconv"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// LoadZone returns the zone with an IANA name, or at an offset such as +08:00. "" is UTC.
func LoadZone(name string) (*time.Location, error) {
	if offset, ok := offsetOf(name); ok {
		return time.FixedZone(name, int(offset)), nil
	}
	location, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // hosts may be anywhere
		return nil, errors.New("unknown zone " + strconv.Quote(name) + `; give a name such as Europe/Rome, or an offset such as "+08:00"`)
	}
	return location, nil
}

// Local returns the instant at which the clocks of a zone show a time, given as if it were
// in UTC. Both are in nanoseconds. Of an hour that came twice, it takes the later.
func Local(wall int64, location *time.Location) int64 {
	z := zone{location: location}
	seconds := time.Unix(0, wall).Unix()
	instant, _ := z.instant(seconds)
	return wall + (instant-seconds)*1e9
}

// zone turns what a clock shows into an instant, both in seconds.
type zone struct {
	location *time.Location
	// From one reading up to the other, no change of the clocks is near, and offset holds.
	from, to, offset int64
}

func (z *zone) instant(wall int64) (int64, doubt) {
	if wall >= z.from && wall < z.to {
		return wall - z.offset, 0
	}
	before, after := z.offsetAt(wall-secondsPerDay), z.offsetAt(wall+secondsPerDay)
	if before == after {
		z.settle(wall)
		return wall - before, 0
	}
	earlyFits, lateFits := z.offsetAt(wall-before) == before, z.offsetAt(wall-after) == after
	switch {
	case earlyFits && lateFits:
		return wall - after, repeatedHour
	case lateFits:
		return wall - after, 0
	case earlyFits:
		return wall - before, 0
	default:
		return wall - before, skippedHour
	}
}

func (z *zone) offsetAt(seconds int64) int64 {
	_, offset := time.Unix(seconds, 0).In(z.location).Zone()
	return int64(offset)
}

// settle remembers the offset round an instant.
func (z *zone) settle(seconds int64) {
	start, end := time.Unix(seconds, 0).In(z.location).ZoneBounds()
	z.offset = z.offsetAt(seconds)
	z.from = start.Unix() + secondsPerDay
	z.to = end.Unix() - secondsPerDay
	if end.IsZero() {
		z.to = math.MaxInt64
	}
}

// named is instant for a time that came with one of the zone's abbreviations.
func (z *zone) named(wall int64, name string) (instant int64, known bool) {
	// Package time takes a name that it does not know to mean UTC, but then gives another location.
	t, err := time.ParseInLocation(time.DateTime+" MST", time.Unix(wall, 0).UTC().Format(time.DateTime)+" "+name, z.location)
	return t.Unix(), err == nil && t.Location() == z.location
}
