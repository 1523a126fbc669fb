package rewrite

import "slices"

// Added globals follow the module's own: fuel, the stack, then any others.
const meterGlobals = 2

func (m *module) fuel() uint32  { return uint32(len(m.globals)) }
func (m *module) stack() uint32 { return m.fuel() + 1 }

// addGlobal defines a global and returns its index. The module's own must have been read.
func (m *module) addGlobal(definition code) uint32 {
	m.addMeterGlobals()
	return uint32(m.importedGlobals) + m.out[sectionGlobal].add(definition)
}

func (m *module) addMeterGlobals() {
	for m.importedGlobals+int(m.out[sectionGlobal].n) < len(m.globals)+meterGlobals {
		m.out[sectionGlobal].add(variable(typeI32, opI32Const))
	}
}

func variable(valueType, constant byte) code { return code{valueType, 1, constant, 0, opEnd} }

// reference returns a constant global that stands in for ref.func, for which
// wazero allocates memory each time and frees it only with the instance.
func (m *module) reference(function uint32) uint32 {
	index, ok := m.refs[function]
	if !ok {
		index = m.addGlobal(code{typeFuncref, 0}.with(opRefFunc, function).op(opEnd))
		m.refs[function] = index
		m.limit("functions referred to in code", uint64(len(m.refs)), maxGlobals)
	}
	return index
}

// droppedSegment pairs a data segment with the global that says it was dropped.
type droppedSegment struct{ segment, flag uint32 }

func (m *module) dropFlag(segment uint32) uint32 {
	at := slices.IndexFunc(m.dropped, func(d droppedSegment) bool { return d.segment == segment })
	if at >= 0 {
		return m.dropped[at].flag
	}
	flag := m.addGlobal(variable(typeI32, opI32Const))
	m.dropped = append(m.dropped, droppedSegment{segment, flag})
	m.limit("dropped data segments", uint64(len(m.dropped)), maxDropped)
	return flag
}

// addHostInterface adds the import and the exports that the package's constants name.
func (m *module) addHostInterface() {
	m.addMeterGlobals()
	refuelType := m.out[sectionType].add(code{typeFunction, 0, 1, typeI32})
	m.out[sectionImport].add(code{}.name(HostModule).name(Refuel).with(byte(Function), refuelType))
	m.export(Stack, Global, m.stack())
	if m.start != nil {
		m.export(Start, Function, *m.start)
	}

	save, restore := m.exportState()
	procedure := m.out[sectionType].add(code{typeFunction, 0, 0})
	define := func(name string, body code) {
		position := m.out[sectionFunction].add(code{}.u32(procedure))
		m.out[sectionCode].add(code{}.sized(code{0}.op(body...).op(opEnd)))
		m.export(name, Function, m.refuel()+1+position)
	}
	define(Save, save)
	define(Restore, restore)
}

// exportState exports the mutable globals, and returns the code of Save and
// Restore. That covers what a host cannot reach: vectors and dropped segments.
func (m *module) exportState() (save, restore code) {
	state := func(global uint32) uint32 {
		m.export(State(m.info.States), Global, global)
		m.info.States++
		return global
	}
	for i, g := range m.globals {
		switch index := uint32(i); {
		case !g.mutable || isReference(g.valueType):
		case g.valueType == typeV128:
			low := state(m.addGlobal(variable(typeI64, opI64Const)))
			high := state(m.addGlobal(variable(typeI64, opI64Const)))
			save = save.with(opGlobalGet, index).op(opVector, vectorI64Extract, 0).with(opGlobalSet, low).
				with(opGlobalGet, index).op(opVector, vectorI64Extract, 1).with(opGlobalSet, high)
			restore = restore.with(opGlobalGet, low).op(opVector, vectorI64Splat).
				with(opGlobalGet, high).op(opVector, vectorI64Replace, 1).with(opGlobalSet, index)
		default:
			state(index)
		}
	}
	for _, d := range m.dropped {
		restore = restore.with(opGlobalGet, state(d.flag)).
			op(opIf, typeEmpty, opMisc).with(miscDataDrop, d.segment).op(opEnd)
	}
	return save, restore
}

func (m *module) export(name string, kind Kind, index uint32) {
	m.out[sectionExport].add(code{}.name(name).with(byte(kind), index))
}
