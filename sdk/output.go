package sdk

import "github.com/weir/weir/sdk/keyed"

// Output takes what an operator emits, and describes the batch in hand.
type Output struct {
	host   host
	header *header
	buffer []byte // records not yet given to the host
	kept   int    // how much of buffer came before the record in hand
	origin uint32 // of the record in hand
	inHook bool
	// oversize is set when a record was too large to emit.
	oversize bool
	// unsettled is set with oversize, and when buffer is due to be flushed.
	unsettled bool
	// wholeWindows is set by MarkWholeWindows.
	wholeWindows bool

	inputs    inputTable
	metaValue []byte // room for the latest lookup

	// Of a keyed operator:
	keyed *keyed.Header
	hand  keyInHand
	run   []byte // the records of the call in hand
	// markStart and markEnd are where the last mark lies in buffer.
	markStart, markEnd int
	// failure is a timer's error, which ends the call.
	failure error
}

// Emit passes a copy of record to the next stage. A record may have any bytes,
// up to 16 MiB.
func (o *Output) Emit(record []byte) {
	if len(record) > maxRecord {
		o.oversize, o.unsettled = true, true
		return
	}
	start := len(o.buffer)
	end := start + recordOverhead + len(record)
	if end > cap(o.buffer) {
		o.buffer = append(o.buffer, make([]byte, end-start)...)
	}
	o.buffer = o.buffer[:end]
	putHead(o.buffer[start:], uint64(o.origin)<<32|uint64(len(record)))
	copy(o.buffer[start+recordOverhead:], record)
	if end >= flushSize {
		if o.unsettled = !o.inHook; o.inHook { // nothing that a hook emits is taken back
			o.flush()
		}
	}
}

// EmitString is Emit for a string.
func (o *Output) EmitString(record string) { o.Emit(bytesOf(record)) }

// Clock is when the ingress cut the batch, in nanoseconds since the Unix epoch.
// Inside a module, time.Now gives the same. A batch that is sent again keeps it.
func (o *Output) Clock() int64 { return o.header.clock }

// Seed is the batch's random number. A batch that is sent again keeps it.
func (o *Output) Seed() uint64 { return o.header.seed }

// Finite reports whether the input is regular files, read to their end at full speed.
func (o *Output) Finite() bool { return o.header.flags&flagFinite != 0 }

// Stopped reports, in the last batch, whether a stop has ended the input early.
func (o *Output) Stopped() bool { return o.header.flags&flagStopped != 0 }

// Sampled reports whether the application may shed, in which case Weight and
// Sample say how this batch was chosen.
func (o *Output) Sampled() bool { return o.header.flags&flagSampled != 0 }

// Weight is the number of arrivals that each record of the batch stands for:
// 1 unless some were shed.
func (o *Output) Weight() float64 { return o.header.weight }

// Sample is the number of records that the ingress put in the batch: a simple
// random sample of Sample × Weight arrivals. Earlier stages may have dropped
// some since. It is 0 when records were kept independently of each other.
func (o *Output) Sample() int { return int(o.header.sample) }

// MarkEstimated says that this batch's outputs already allow for shedding, so
// later stages see a weight of 1. Call it in EndBatch, for every batch.
func (o *Output) MarkEstimated() {
	o.header.flags &^= flagSampled
	o.header.weight = 1
}

// WholeWindows reports whether an earlier stage promised that no later batch
// has more rows of the windows in this one.
func (o *Output) WholeWindows() bool { return o.header.flags&flagWholeWindows != 0 }

// MarkWholeWindows makes the promise of WholeWindows to later stages. Call it
// in EndBatch, for every batch. A stateless operator passes on the promise it
// was given; a stateful one, which may hold rows back, has to renew it.
func (o *Output) MarkWholeWindows() { o.wholeWindows = true }

// AddLate counts n records that came after their window had closed.
func (o *Output) AddLate(n int) { o.header.late += uint32(n) }

// Level is the importance of a log line.
type Level uint32

// The levels, least important first.
const (
	Debug Level = iota
	Info
	Warn
	Error
)

// Log writes a line to the application's log. So does printing to stdout or stderr.
func (o *Output) Log(level Level, text string) { o.host.log(level, text) }

func (o *Output) flush() {
	if len(o.buffer) > 0 {
		o.host.emit(o.buffer)
		o.buffer = o.buffer[:0]
		o.markStart = 0
		o.markEnd = 0
	}
}
