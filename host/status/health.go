package status

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"
)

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

// Worse reports whether h comes after other in [Healths].
func (h Health) Worse(other Health) bool {
	all := Healths()
	return slices.Index(all, h) > slices.Index(all, other)
}

// Recent is how an application did in the last five seconds.
type Recent struct {
	// Delivered is the records a second that went all the way.
	Delivered float64 `json:"delivered"`
	// Shed is the fraction dropped of those read.
	Shed float64 `json:"shed"`
	// Latency is the mean. It is that of the five seconds up to the last delivery, however long ago that was.
	Latency float64 `json:"latency"`
}

// Activity is what the sources, a stage or a sink did in the last five seconds.
type Activity struct {
	// Rate is the records a second that it took, and Load the cores that they cost.
	Rate float64 `json:"rate"`
	Load float64 `json:"load"`
	// Bottleneck marks the part that holds the application back, or would be the first to.
	Bottleneck bool `json:"bottleneck,omitempty"`
}

// Input is the sources of an application.
type Input struct {
	From []string `json:"from"`
	Activity
}

// Window is the next that a stage will close by event time.
type Window struct {
	// Due is the event time that closes it, and Reached how far the inputs have all come, if they all have spoken.
	Due     time.Time `json:"due"`
	Reached time.Time `json:"reached,omitzero"`
	// Input is the one that has come least far, and Silent the time since its last record.
	Input  string  `json:"input,omitempty"`
	Silent float64 `json:"silent"`
}

// MarshalJSON leaves out the counts of an application of which nothing is known, since zeros would be false.
func (a App) MarshalJSON() ([]byte, error) {
	type fields App
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // The caller's encoder does that if it is to be done.
	if a.Counted() {
		err := encoder.Encode(fields(a))
		return text.Bytes(), err
	}
	err := encoder.Encode(struct {
		Name    string   `json:"name"`
		State   State    `json:"state"`
		Health  Health   `json:"health"`
		Cause   string   `json:"cause"`
		Owner   string   `json:"owner,omitempty"`
		Paused  bool     `json:"paused,omitempty"`
		Waiting string   `json:"waiting,omitempty"`
		Ingress []string `json:"ingress"`
		Stages  []Stage  `json:"stages"`
	}{a.Name, a.State, a.Health, a.Cause, a.Owner, a.Paused, a.Waiting, a.Ingress, a.Stages})
	return text.Bytes(), err
}

// Counted reports whether the counts mean anything. They do not if the ingress does not answer, and was never heard.
func (a App) Counted() bool { return a.Health != Unknown || !a.Heard.IsZero() }
