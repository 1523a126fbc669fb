package sdk

import "github.com/weir/weir/sdk/keyed"

// Keyed is what a stage does with its records, if it keeps a state of type S for each key.
// Weir may spread the keys over hosts, move them while records flow, and give them to new
// code, so the operator must remember nothing else. Only Record is required.
//
// A key's state starts as the zero value, and is stored as its JSON. If *S has MarshalBinary
// and UnmarshalBinary but no MarshalJSON, it is stored by those.
type Keyed[S any] struct {
	// Record is called for each record, which is valid only during the call. An error sets the record
	// aside, takes back what the call emitted, and restores the key's timer and *state. That is by
	// assignment, so check a record before changing what a map, slice or pointer in the state refers to.
	Record func(record []byte, state *S, out *Output) error
	// Timer is called when the time given to [Output.SetTimer] has come. An error fails the application.
	Timer func(state *S, out *Output) error
	// End is called for each key at the end of the input, after any timers. An error fails the application.
	End func(state *S, out *Output) error
}

// RegisterKeyed makes the module a keyed operator that needs no config and no timers.
// See [Keyed.Record] for how process is called.
func RegisterKeyed[S any](process func(record []byte, state *S, out *Output) error) {
	RegisterKeyedWith(func([]byte) (Keyed[S], error) { return Keyed[S]{Record: process}, nil })
}

// RegisterKeyedWith makes the module a keyed operator. setup is as a [Setup].
func RegisterKeyedWith[S any](setup func(config []byte) (Keyed[S], error)) {
	RegisterKeyStore(func(config []byte) (Operator, error) {
		k, err := setup(config)
		if err != nil {
			return Operator{}, err
		}
		return k.Operator()
	})
}

// Operator returns k as [RegisterKeyStore] takes it, or an error if S would lose something by being stored.
func (k Keyed[S]) Operator() (Operator, error) {
	if k.Record == nil {
		return Operator{}, errNoRecord
	}
	codec, err := codecOf[S]()
	if err != nil {
		return Operator{}, err
	}
	t := &keyTable[S]{Keyed: k, codec: codec}
	return Operator{Run: t.run, EndInput: t.end, Keys: t}, nil
}

// keyInHand is what a function of a Keyed is told, and what it has asked for.
type keyInHand struct {
	key string
	// start and end locate the record in the run, and are 0 for a hook.
	start, end int
	time, now  int64
	timer      int64
	forget     bool
	ending     bool
}

// Key is the key in hand as JSON: "s-17" with its quotes, an array if the stage's key has several fields, or null if it has none.
func (o *Output) Key() string { return o.hand.key }

// Time is that of the record in hand, or the one that the timer in hand was set for, in nanoseconds since
// the Unix epoch. A record's time is in the stage's time field or, if it has none, the batch's clock.
func (o *Output) Time() int64 { return o.hand.time }

// Now is how far time has come for the key in hand. A record whose Time is earlier is out of order.
func (o *Output) Now() int64 { return o.hand.now }

// SetTimer replaces the key's one timer. It fires once Now has reached that time, at once if it has already.
func (o *Output) SetTimer(time int64) { o.hand.timer = time }

// CancelTimer leaves the key with no timer.
func (o *Output) CancelTimer() { o.hand.timer = keyed.NoTimer }

// Timer returns when the key's timer is due, if it has one.
func (o *Output) Timer() (time int64, set bool) { return o.hand.timer, o.hand.timer != keyed.NoTimer }

// Forget drops the key's state and timer when the call returns.
func (o *Output) Forget() { o.hand.forget = true }

// Ending reports whether the input has ended. By event time, each timer that is left then fires early, and for the last time.
func (o *Output) Ending() bool { return o.hand.ending }

// Extra is [keyed.Record.Extra] of the record in hand.
func (o *Output) Extra() []byte {
	if o.hand.end == 0 {
		return nil
	}
	return keyed.Record(o.run[o.hand.start:o.hand.end]).Extra()
}
