package wasmtest

import "github.com/weir/weir/sdk/abi"

// The functions of an Operator that its code can call.
const (
	Emit = iota
	Reject
	Log
	Fail
	Write
	Exit
	Poll
	Random
	Clock
	Helper
)

// The locals of weir_process that an Operator's code can use.
const (
	Input  = iota // the address of the header
	end           // of the input
	Record        // the address of the record in hand, at its length
	Index         // of the record in hand
	Spare
)

// Seen is the global that counts the records given to an Operator.
const Seen = 0

// Poison is the first byte of the records on which an Operator runs OnPoison.
const Poison = '!'

// Operator is a freestanding operator that passes records on. Its first page of
// memory is free for its code to use. It takes calls of up to 448 KiB.
type Operator struct {
	Stateful bool
	// NoCursor stops it from writing the cursor.
	NoCursor bool
	// OnRecord runs for each record once that has been emitted, and then OnPoison may.
	OnRecord, OnPoison Code
	// OnEnd runs at the end of each batch.
	OnEnd Code
	// Helper is the body of a function that takes and returns nothing.
	Helper Code
}

// EmitValue emits a record of four bytes with no origin.
func EmitValue(value ...Code) Code {
	return Join(Store(I32(0), 0, I32(4)), Store(I32(0), 4, I32(-1)), Store(I32(0), 8, value...), Call(Emit, I32(0), I32(12)))
}

// Bytes assembles the operator.
func (o Operator) Bytes() []byte { return o.Module().Bytes() }

// Module returns the operator, for a test to alter further.
func (o Operator) Module() Module {
	const wasi = "wasi_snapshot_preview1"
	kind := I32(0)
	if o.Stateful {
		kind = I32(1)
	}
	return Module{
		Imports: []Import{
			{"weir", "emit", "ii:"}, {"weir", "reject", "iii:"}, {"weir", "log", "iii:"}, {"weir", "fail", "ii:"},
			{wasi, "fd_write", "iiii:i"}, {wasi, "proc_exit", "i:"}, {wasi, "poll_oneoff", "iiii:i"},
			{wasi, "random_get", "ii:i"}, {wasi, "clock_time_get", "iIi:i"},
		},
		Functions: []Function{
			{"$helper", ":", o.Helper},
			{"weir_abi", ":i", I32(abi.Version)},
			{"weir_kind", ":i", kind},
			{"weir_buffer", "i:i", I32(1 << 16)},
			{"weir_configure", "ii:i", I32(0)},
			{"weir_process", "ii:i", o.process()},
		},
		Pages:   8,
		Globals: []Code{Variable()},
	}
}

func (o Operator) process() Code {
	cursor := func(value ...Code) Code {
		if o.NoCursor {
			return nil
		}
		return Store(Get(Input), abi.OffsetCursor, value...)
	}
	and := Code{0x71}
	size := Join(Load(Get(Record), 0), I32(abi.RecordOverhead), Add)
	return Join(
		Set(end, Get(Input), Get(end), Add),
		Set(Record, Get(Input), I32(abi.HeaderSize), Add),
		Loop(If(Join(Get(Record), Get(end), Less),
			cursor(Get(Index), I32(1), Add),
			SetGlobal(Seen, GetGlobal(Seen), I32(1), Add),
			Call(Emit, Get(Record), size),
			o.OnRecord,
			If(Join(LoadByte(Get(Record), abi.RecordOverhead), I32(Poison), Equal), o.OnPoison),
			Set(Record, Get(Record), size, Add),
			Set(Index, Get(Index), I32(1), Add),
			Br(1))),
		cursor(I32(0)),
		If(Join(Load(Get(Input), abi.OffsetFlags), I32(int32(abi.EndOfBatch)), and), o.OnEnd),
		I32(0))
}

// Set replaces the function of f's name, or adds f.
func (m *Module) Set(f Function) {
	for i := range m.Functions {
		if m.Functions[i].Name == f.Name {
			m.Functions[i] = f
			return
		}
	}
	m.Functions = append(m.Functions, f)
}
