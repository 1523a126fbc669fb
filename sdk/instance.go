package sdk

import "errors"

// flushSize is how much output is gathered for one call to the host.
const flushSize = 64 << 10

var (
	errUnregistered = errors.New("no operator is registered: call sdk.Register in an init function, since main is never run")
	errNoRecord     = errors.New("the operator has no Record function")
	errOversize     = errors.New("the operator emitted a record larger than 16 MiB")
)

// host is the other side of the ABI: Weir, or a Harness.
type host interface {
	emit(records []byte)
	reject(index uint32, reason string)
	log(level Level, text string)
}

// instance is a configured operator.
type instance struct {
	operator Operator
	stateful bool
	out      Output
}

func start(s Service, config []byte, h host) (*instance, error) {
	if s.Setup == nil {
		return nil, errUnregistered
	}
	operator, err := s.Setup(config)
	if err != nil {
		return nil, err
	}
	if operator.Record == nil {
		return nil, errNoRecord
	}
	return &instance{operator: operator, stateful: s.Stateful, out: Output{host: h}}, nil
}

// process handles one call: a batch, or a part of one.
func (in *instance) process(h *header, records []byte) error {
	out := &in.out
	out.header, out.buffer = h, out.buffer[:0]
	in.records(records)
	h.cursor = 0
	if h.flags&flagEndOfBatch != 0 {
		if err := in.endBatch(); err != nil {
			return err
		}
	}
	out.flush()
	return nil
}

func (in *instance) records(records []byte) {
	out, h, process := &in.out, in.out.header, in.operator.Record
	out.inHook = false
	for index := uint32(0); len(records) >= recordOverhead; index++ {
		head := readHead(records)
		end := recordOverhead + int(uint32(head))
		record := records[recordOverhead:end:end]
		records = records[end:]
		h.cursor, out.origin = index+1, uint32(head>>32)
		mark := len(out.buffer)
		if err := process(record, out); err != nil || out.oversize {
			in.reject(index, mark, err)
		}
		if len(out.buffer) >= flushSize {
			out.flush()
		}
	}
}

// reject sets a record aside, and drops what it emitted after mark.
func (in *instance) reject(index uint32, mark int, err error) {
	if err == nil {
		err = errOversize
	}
	in.out.buffer, in.out.oversize = in.out.buffer[:mark], false
	in.out.host.reject(index, err.Error())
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
