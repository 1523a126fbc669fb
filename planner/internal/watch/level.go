package watch

import "math"

const (
	// settling is the time constant with which a Level follows its readings.
	settling = 3.0
	// youth is the fraction of a Level's age that bounds its time constant: first readings are the roughest.
	youth = 0.25
	// leap is the ratio that one reading proves a change by, and shift the
	// ratio that shiftReadings in a row do.
	leap, shift, shiftReadings = 1.9, 1.3, 3
)

// Level smooths a noisy measurement, such as a cost or a capacity, but follows a real change at once.
type Level struct {
	Value   float64
	reading float64
	run     int     // readings in a row beyond shift; negative if below
	age     float64 // since the start or a jump
}

// NewLevel starts at a reading.
func NewLevel(reading float64) Level { return Level{Value: reading, reading: reading} }

// Read takes a fresh reading and reports whether Value jumped to it.
func (l *Level) Read(reading float64) bool {
	l.reading = reading
	switch {
	case reading > l.Value*shift:
		l.run = max(l.run, 0) + 1
	case reading*shift < l.Value:
		l.run = min(l.run, 0) - 1
	default:
		l.run = 0
	}
	if max(l.run, -l.run) < shiftReadings && reading <= l.Value*leap && reading*leap >= l.Value {
		return false
	}
	*l = NewLevel(reading)
	return true
}

// Settle moves Value towards the last reading as time passes.
func (l *Level) Settle(elapsed float64) {
	l.age += elapsed
	if elapsed > 0 {
		l.Value += (l.reading - l.Value) * (1 - math.Exp(-elapsed/min(settling, youth*l.age)))
	}
}
