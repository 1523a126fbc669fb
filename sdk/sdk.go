// Package sdk is for writing Weir operators in Go.
//
// An operator is a main package that registers itself in an init function:
//
//	func init() {
//		sdk.Register(func(record []byte, out *sdk.Output) error {
//			out.Emit(record)
//			return nil
//		})
//	}
//
//	func main() {}
//
// "weir build" compiles it to Wasm. It also compiles natively, where a
// [Harness] runs it under "go test".
//
// Package field reads JSON records many times faster than encoding/json, which
// remains the easy way to decode a config.
package sdk

// Operator is what a stage does with its records. Only Record, or else Run, is required.
type Operator struct {
	// Record is called for each record, which is valid only during the call.
	// An error sets the record aside with that reason, and takes back what
	// this call emitted. It does not take back changes to the operator's state.
	Record func(record []byte, out *Output) error
	// Run takes many records in one call, laid out as docs/abi.md says, for an
	// operator so cheap that the calls count. See [Output.EmitRun].
	Run func(run []byte, out *Output)
	// EndBatch is called after the last record of each batch, empty ones
	// included. An error fails the application.
	EndBatch func(out *Output) error
	// EndInput is called once, after the last EndBatch. Of the many instances
	// of a stateless operator, only one gets it. An error fails the application.
	EndInput func(out *Output) error
	// Keys is for [RegisterKeyStore].
	Keys KeyStore
}

// Setup makes an operator from a stage's config, which is JSON: "{}" if the
// stage has none. An error refuses the config.
type Setup func(config []byte) (Operator, error)

// Register makes the module a stateless operator that needs no config.
// See [Operator.Record] for how process is called.
func Register(process func(record []byte, out *Output) error) {
	RegisterStateless(func([]byte) (Operator, error) { return Operator{Record: process}, nil })
}

// RegisterStateless makes the module an operator whose output for a batch does
// not depend on earlier batches. Weir runs many instances, on any hosts, and
// gives each batch to one of them.
func RegisterStateless(setup Setup) { register(Service{Setup: setup}) }

// RegisterStateful makes the module an operator that remembers. Weir runs one
// instance, gives it every batch in order, and checkpoints its memory, so state
// lives in ordinary variables.
func RegisterStateful(setup Setup) { register(Service{Setup: setup, Stateful: true}) }

// Service is what a module registers.
type Service struct {
	Setup    Setup
	Stateful bool
	// Keyed comes with Stateful.
	Keyed bool
}

var registered Service

func register(s Service) {
	if registered.Setup != nil {
		panic("sdk: a module registers one operator, and this is the second")
	}
	registered = s
}
