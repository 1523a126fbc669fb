package sampling

import (
	"encoding/binary"
	"math"
	"sort"
)

// MetaName is the metadata that holds a batch's Design.
const MetaName = "sample"

// Design says how the records of a batch were chosen, where one weight does not.
type Design struct {
	// Picks has each record of the batch, in order of origin.
	Picks []Pick
	Loss  Loss
	// AfterJoin is the first step that takes the pairs of a join, or 0.
	AfterJoin int
}

// Pick is a record that was kept.
type Pick struct {
	Origin uint32
	// Number counts the picks of its class that stand for others. Neighbours
	// stand for neighbouring stretches of that class. It is 0 if there is no such order.
	Number uint32
	Class  Class
	// Weight is the records that it stands for, and Paired the pairs for which one that it completes does.
	Weight, Paired float32
}

// Loss describes the records that were dropped.
type Loss struct {
	// Records is their number, and Weight the mean weight that they would have had.
	Records, Weight float32
	// Keys has their keys, unless they may have had any.
	Keys []Thinned
}

// Thinned is a key of which records were dropped.
type Thinned struct {
	Key    Class
	Weight float32
}

// Add notes records that were dropped whatever their keys.
func (l *Loss) Add(records, weight float32) {
	if records > 0 {
		l.Records += records
		l.Weight += (weight - l.Weight) * records / l.Records
		l.Keys = nil
	}
}

// maxThinned bounds the keys that a loss lists.
const maxThinned = 1 << 13

// Join adds another loss.
func (l *Loss) Join(other Loss) {
	keys := l.Keys
	keys = append(keys, other.Keys...)
	listed := (l.Records == 0 || l.Keys != nil) && (other.Records == 0 || other.Keys != nil)
	l.Add(other.Records, other.Weight)
	if listed && len(keys) <= maxThinned {
		l.Keys = keys
	}
}

// Thin notes that the records that are not protected had one more chance to meet, and that so many did not.
func (d *Design) Thin(chance float32, dropped int) {
	var weights, picks float32
	for i := range d.Picks {
		if p := &d.Picks[i]; p.Class&Protected == 0 {
			p.Weight /= chance
			p.Paired /= chance
			weights += p.Weight
			picks++
		}
	}
	d.Loss.Add(float32(dropped), max(1/chance, weights/max(1, picks)))
}

// Find returns the pick that a record comes from. A record that comes from none is given the mean weight.
func (d *Design) Find(origin uint32) (pick Pick, found bool) {
	at := sort.Search(len(d.Picks), func(i int) bool { return d.Picks[i].Origin >= origin })
	if at < len(d.Picks) && d.Picks[at].Origin == origin {
		return d.Picks[at], true
	}
	var sum float32
	for _, p := range d.Picks {
		sum += p.Weight
	}
	return Pick{Origin: origin, Weight: max(1, sum/float32(max(1, len(d.Picks))))}, false
}

const headSize, pickSize, thinnedSize = 16, 24, 12

var le = binary.LittleEndian

// Append adds the design's bytes to b. They are never stored.
func (d *Design) Append(b []byte) []byte {
	b = le.AppendUint32(b, uint32(len(d.Picks)))
	b = le.AppendUint32(b, uint32(d.AfterJoin))
	b = appendFloat(appendFloat(b, d.Loss.Records), d.Loss.Weight)
	for _, p := range d.Picks {
		b = le.AppendUint32(le.AppendUint32(b, p.Origin), p.Number)
		b = le.AppendUint64(b, uint64(p.Class))
		b = appendFloat(appendFloat(b, p.Weight), p.Paired)
	}
	for _, t := range d.Loss.Keys {
		b = appendFloat(le.AppendUint64(b, uint64(t.Key)), t.Weight)
	}
	return b
}

// Read takes what Append made, into the design's own memory. It reports false of other bytes, and leaves the design empty.
func (d *Design) Read(b []byte) bool {
	*d = Design{Picks: d.Picks[:0], Loss: Loss{Keys: d.Loss.Keys[:0]}}
	if len(b) < headSize || uint64(le.Uint32(b))*pickSize > uint64(len(b)-headSize) {
		return false
	}
	d.AfterJoin = int(le.Uint32(b[4:]))
	d.Loss.Records = floatAt(b[8:])
	d.Loss.Weight = floatAt(b[12:])
	rest := b[headSize:]
	for range le.Uint32(b) {
		d.Picks = append(d.Picks, Pick{
			Origin: le.Uint32(rest), Number: le.Uint32(rest[4:]), Class: Class(le.Uint64(rest[8:])),
			Weight: floatAt(rest[16:]), Paired: floatAt(rest[20:]),
		})
		rest = rest[pickSize:]
	}
	for ; len(rest) >= thinnedSize; rest = rest[thinnedSize:] {
		d.Loss.Keys = append(d.Loss.Keys, Thinned{Class(le.Uint64(rest)), floatAt(rest[8:])})
	}
	return true
}

func appendFloat(b []byte, f float32) []byte { return le.AppendUint32(b, math.Float32bits(f)) }

func floatAt(b []byte) float32 { return math.Float32frombits(le.Uint32(b)) }
