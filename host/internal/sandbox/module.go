// Package sandbox runs untrusted operators. It bounds their time, memory and
// output, sets aside the records that they fail on, and saves their state.
// docs/sandbox.md gives the limits and the reasons.
package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync"
)

// Module is a compiled service. It is safe for concurrent use.
type Module struct {
	hash [sha256.Size]byte
	refs int // guarded by loaded

	ready chan struct{} // closed once program or err is set
	*program
	err error
}

// loaded holds the modules in use in this process.
var loaded = struct {
	sync.Mutex
	modules map[[sha256.Size]byte]*Module
}{modules: map[[sha256.Size]byte]*Module{}}

// Load checks, rewrites and compiles a module, or finds that done in this
// process or on disk. An error says how to mend the module. Each successful
// Load needs one Close.
func Load(ctx context.Context, wasm []byte) (*Module, error) {
	if len(wasm) > MaxModule {
		return nil, fmt.Errorf("the module has %s, over the limit of %s; build it without debug information",
			size(int64(len(wasm))), size(MaxModule))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m := share(ctx, wasm)
	select {
	case <-ctx.Done():
		m.Close()
		return nil, ctx.Err()
	case <-m.ready:
	}
	if m.err != nil {
		m.Close()
		return nil, m.err
	}
	return m, nil
}

// share returns a reference to wasm's module, and starts to build it if it is
// new. The build outlives ctx, since others may come to wait for it.
func share(ctx context.Context, wasm []byte) *Module {
	hash := sha256.Sum256(wasm)
	loaded.Lock()
	defer loaded.Unlock()
	m := loaded.modules[hash]
	if m == nil {
		m = &Module{hash: hash, refs: 1, ready: make(chan struct{})}
		loaded.modules[hash] = m
		go func() {
			m.program, m.err = build(context.WithoutCancel(ctx), m.Hash(), wasm)
			loaded.Lock()
			defer loaded.Unlock()
			m.release()
			close(m.ready)
		}()
	}
	m.refs++
	return m
}

// Hash returns the SHA-256 of the module's original bytes, in hex.
func (m *Module) Hash() string { return hex.EncodeToString(m.hash[:]) }

// Stateful reports whether the operator remembers anything from batch to batch.
func (m *Module) Stateful() bool { return m.facts.Stateful }

// Keyed reports whether the operator is stateful, and keeps its state by key.
func (m *Module) Keyed() bool { return m.facts.Keyed }

// Share returns another reference to a module that the caller holds, which needs a Close of its own.
func (m *Module) Share() *Module {
	m.retain()
	return m
}

// Close drops one reference. Running operators hold their own.
func (m *Module) Close() {
	loaded.Lock()
	defer loaded.Unlock()
	m.release()
}

func (m *Module) retain() bool {
	loaded.Lock()
	defer loaded.Unlock()
	if m.refs <= 0 {
		return false
	}
	m.refs++
	return true
}

func (m *Module) release() {
	if m.refs--; m.refs != 0 {
		return
	}
	delete(loaded.modules, m.hash)
	if m.program != nil {
		m.close()
	}
}

func size(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%.4g KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%.4g MiB", float64(bytes)/(1<<20))
}
