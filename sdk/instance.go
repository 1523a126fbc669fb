package sdk

import "errors"

// flushSize is how much output is gathered for one call to the host.
const flushSize = 64 << 10

var (
	errUnregistered = errors.New("no operator is registered: call sdk.Register in an init function, since main is never run")
	errNoRecord     = errors.New("the operator has no Record function")
	errNoKeys       = errors.New("the keyed operator needs both Run and Keys")
	errOversize     = errors.New("the operator emitted a record larger than 16 MiB")
)

// host is the other side of the ABI: Weir, or a Harness.
type host interface {
	emit(records []byte)
	reject(index uint32, reason string)
	log(level Level, text string)
	// inputs and meta fill buffer if it has room, and return the size needed. meta returns -1 for no value.
	inputs(buffer []byte) int
	meta(origin uint32, name string, buffer []byte) int
}

// instance is a configured operator.
type instance struct {
	operator Operator
	stateful bool
	out      Output
	saver    Saver
}

func start(s Service, config []byte, h host) (*instance, error) {
	if s.Setup == nil {
		return nil, errUnregistered
	}
	operator, err := s.Setup(config)
	if err != nil {
		return nil, err
	}
	if operator.Record == nil && operator.Run == nil {
		return nil, errNoRecord
	}
	if s.Keyed && (operator.Run == nil || operator.Keys == nil) {
		return nil, errNoKeys
	}
	return &instance{operator: operator, stateful: s.Stateful, out: Output{host: h}}, nil
}

// process handles one call: a batch, or a part of one.
func (in *instance) process(h *header, records []byte) error {
	out := &in.out
	out.header, out.buffer = h, out.buffer[:0]
	if in.operator.Run != nil {
		out.origin = noOrigin
		out.inHook = true // nothing is taken back
		in.operator.Run(records, out)
		if out.failure != nil {
			return out.failure
		}
	} else {
		out.records(records, in.operator.Record)
	}
	h.cursor = 0
	if h.flags&flagEndOfBatch != 0 {
		err := in.endBatch()
		out.inputs.forget()
		if err != nil {
			return err
		}
	}
	out.flush()
	return nil
}

// records is the loop that every record passes. Few values live across the
// call, since each would be stored and loaded again.
func (o *Output) records(records []byte, process func([]byte, *Output) error) {
	o.inHook, o.kept = false, 0
	o.header.cursor = 0
	for at := 0; at < len(records); {
		head := readHead(records[at:])
		start := at + recordOverhead
		at = start + int(uint32(head))
		o.origin = uint32(head >> 32)
		o.header.cursor++
		if err := process(records[start:at:at], o); err != nil || o.unsettled {
			o.settle(err)
		}
		o.kept = len(o.buffer)
	}
}

// settle ends a record that failed, or that filled the buffer.
func (o *Output) settle(err error) {
	if err == nil && o.oversize {
		err = errOversize
	}
	if err != nil {
		o.buffer = o.buffer[:o.kept]
		o.host.reject(o.header.cursor-1, err.Error())
	} else {
		o.flush()
	}
	o.unsettled, o.oversize = false, false
}

func (in *instance) endBatch() error {
	out, h := &in.out, in.out.header
	out.origin, out.inHook = noOrigin, true
	if err := in.hook(in.operator.EndBatch); err != nil {
		return err
	}
	if h.flags&flagEndOfInput != 0 {
		if err := in.hook(in.operator.EndInput); err != nil {
			return err
		}
	}
	if out.wholeWindows {
		h.flags |= flagWholeWindows
	} else if in.stateful {
		h.flags &^= flagWholeWindows
	}
	out.wholeWindows = false
	return nil
}

func (in *instance) hook(f func(*Output) error) error {
	if f == nil {
		return nil
	}
	err := f(&in.out)
	if err == nil && in.out.oversize {
		err = errOversize
	}
	in.out.oversize = false
	return err
}
