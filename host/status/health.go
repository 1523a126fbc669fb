package status

// Health is how an application fares.
type Health string

// The kinds of health.
const (
	// Healthy keeps up, or is done.
	Healthy Health = "ok"
	// Paused was told to read nothing.
	Paused Health = "paused"
	// Shedding drops records to hold its latency target.
	Shedding Health = "shedding"
	// Behind has live input that arrives faster than it is delivered.
	Behind Health = "behind"
	// Rejecting set aside over a tenth of its recent records, or found them late.
	Rejecting Health = "rejecting"
	// Stalled cannot reach its source, or holds records and has delivered none for long.
	Stalled Health = "stalled"
	// Unknown has an ingress that does not answer.
	Unknown Health = "unknown"
	// Broken has failed.
	Broken Health = "failed"
)

// Healths lists every Health, from the best to the worst.
func Healths() []Health {
	return []Health{Healthy, Paused, Shedding, Behind, Rejecting, Stalled, Unknown, Broken}
}

// AsAsked reports whether an application of this health does what its owner asked for.
func (h Health) AsAsked() bool { return h == Healthy || h == Paused || h == Shedding }
