package sandbox

import (
	"math"
	"slices"

	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/host/internal/sandbox/rewrite"
)

// The imports that read a batch's table.
const (
	importInputs = "inputs"
	importMeta   = "meta"
)

const (
	// maxMetaName bounds a name of metadata, in bytes.
	maxMetaName = 1 << 10
	// maxUsedMeta bounds the names that a guest may ask for one by one. Past it, it gets all.
	maxUsedMeta = 256
)

func giveInputs(g *guest, a arguments) {
	a[0] = give(g.table.Inputs(), g.bytes(a.u32(0), a.u32(1)))
}

func giveMeta(g *guest, a arguments) {
	value, found := g.table.Meta(a.u32(0), string(metaName(g, a.u32(1), a.u32(2))))
	if !found {
		a[0] = math.MaxUint32
		return
	}
	a[0] = give(value, g.bytes(a.u32(3), a.u32(4)))
}

// give copies a value to a buffer that has room for it, and returns its size.
func give(value, buffer []byte) uint64 {
	if len(value) <= len(buffer) {
		copy(buffer, value)
	}
	return uint64(len(value))
}

func useMeta(g *guest, a arguments) {
	if g.fed {
		panic(faultf("use_meta was called during a batch; call it while taking the config"))
	}
	name := string(metaName(g, a.u32(0), a.u32(1)))
	if len(g.usedMeta) >= maxUsedMeta {
		name = provenance.AllMetadata
	}
	if !slices.Contains(g.usedMeta, name) {
		g.usedMeta = append(g.usedMeta, name)
	}
}

func metaName(g *guest, address, length uint32) []byte {
	if length > maxMetaName {
		panic(faultf("gave a name of metadata longer than %s", size(maxMetaName)))
	}
	return g.bytes(address, length)
}

func (m *Module) imports(name string) bool {
	return slices.ContainsFunc(m.facts.Imports, func(s rewrite.Symbol) bool { return s.Module == weirModule && s.Name == name })
}

func (m *Module) readsTable() bool { return m.imports(importInputs) || m.imports(importMeta) }

// Needs returns what the operator reads of its batches' tables, which is known only if it
// started with no snapshot. A module that can ask for metadata and named none may ask for
// any, unless it is thorough: known to name all that it asks for.
func (o *Operator) Needs(thorough bool) provenance.Needs {
	needs := provenance.Needs{Inputs: o.module.imports(importInputs), Metadata: slices.Clone(o.usedMeta)}
	needs.AllInputs = needs.Inputs && o.module.Stateful()
	if len(needs.Metadata) == 0 && !thorough && o.module.imports(importMeta) {
		needs.Metadata = []string{provenance.AllMetadata}
	}
	return needs
}
