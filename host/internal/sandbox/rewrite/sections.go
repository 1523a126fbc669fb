package rewrite

import (
	"math"
	"strings"
)

func (m *module) readSection(id byte) {
	switch id {
	case sectionCustom:
		// Only names are kept: DWARF would describe offsets that have moved.
		if name, content := m.name(), m.bytes(uint32(m.end-m.pos)); name == "name" {
			m.names = content
		}
	case sectionType:
		m.copyItems(id, "types", maxTypes, m.readType)
	case sectionImport:
		m.copyItems(id, "imports", maxImports, m.readImport)
		m.importedFunctions, m.importedGlobals = len(m.functions), len(m.globals)
	case sectionFunction:
		m.copyItems(id, "functions", maxFunctions, func() { m.readFunction() })
	case sectionTable:
		m.readTables()
	case sectionMemory:
		m.copyItems(id, "memories", math.MaxUint32, m.readMemory)
	case sectionGlobal:
		m.rewriteItems(id, "globals", maxGlobals, m.readGlobal)
	case sectionExport:
		m.rewriteItems(id, "exports", maxExports, m.readExport)
	case sectionStart:
		m.readStart()
	case sectionElement:
		var entries uint64
		m.rewriteItems(id, "element segments", maxSegments, func() code { return m.readElement(&entries) })
		m.elements = int(m.out[id].n)
	case sectionDataCount:
		m.segments, m.hasCount = int(m.u32()), true
		m.limit("data segments", uint64(m.segments), maxSegments)
	case sectionCode:
		f := function{module: m}
		m.rewriteItems(id, "function bodies", maxFunctions, f.rewrite)
	case sectionData:
		m.readData()
	}
}

func (m *module) rewriteItems(id byte, what string, most uint64, read func() code) {
	for n := m.count(what, most); n > 0 && m.err == nil; n-- {
		m.out[id].add(read())
	}
}

func (m *module) copyItems(id byte, what string, most uint64, check func()) {
	m.rewriteItems(id, what, most, func() code {
		start := m.pos
		check()
		return m.data[start:m.pos]
	})
}

func (m *module) readType() {
	switch form := m.byte(); form {
	case typeFunction:
	case 0x4e, 0x4f, 0x50, 0x5e, 0x5f:
		m.unsupported(featureGC)
	default:
		m.malformed("unknown form of type %#x", form)
	}
	list := func(what string) []byte {
		types := make([]byte, m.count(what, maxArity))
		for i := range types {
			types[i] = m.valueType()
		}
		return types
	}
	m.types = append(m.types, signature{list("parameters"), list("results")})
}

// readFunction declares a function and returns its type.
func (m *module) readFunction() signature {
	t := m.index("type", len(m.types))
	if m.err != nil {
		return signature{}
	}
	m.functions = append(m.functions, t)
	return m.types[t]
}

func (m *module) readKind() Kind {
	kind := Kind(m.byte())
	if kind == tag {
		m.unsupported(featureExceptions)
	} else if kind > tag {
		m.malformed("unknown kind of import or export %#x", byte(kind))
	}
	return kind
}

func (m *module) unreservedName() string {
	name := m.name()
	if strings.HasPrefix(name, HostModule) {
		m.fail("the name %q is reserved for the sandbox; use another", name)
	}
	return name
}

func (m *module) readImport() {
	symbol := Symbol{Module: m.unreservedName(), Name: m.name(), Kind: m.readKind()}
	switch symbol.Kind {
	case Function:
		symbol.Type = m.readFunction().String()
	case Table:
		m.readTable()
	case Memory:
		m.readMemory()
	default:
		m.globals = append(m.globals, m.readGlobalType())
	}
	m.info.Imports = append(m.info.Imports, symbol)
}

func (m *module) readExport() code {
	symbol := Symbol{Name: m.unreservedName(), Kind: m.readKind()}
	var index uint32
	switch symbol.Kind {
	case Function:
		if index = m.index("function", len(m.functions)); m.err == nil {
			symbol.Type = m.types[m.functions[index]].String()
		}
		index = m.shifted(index)
	case Table:
		index = m.index("table", m.tables)
	case Memory:
		index = m.index("memory", m.memories)
	default:
		index = m.index("global", len(m.globals))
	}
	m.info.Exports = append(m.info.Exports, symbol)
	return code{}.name(symbol.Name).with(byte(symbol.Kind), index)
}

func (m *module) readStart() {
	index := m.index("function", len(m.functions))
	if m.err != nil {
		return
	}
	if t := m.types[m.functions[index]]; len(t.params)+len(t.results) > 0 {
		m.malformed("the start function has type %v", t)
	}
	m.start = new(m.shifted(index))
}

func (m *module) readLimits() (least, most uint32) {
	flags := m.byte()
	switch {
	case flags > 15:
		m.malformed("unknown limits %#x", flags)
	case flags&8 != 0:
		m.unsupported(featurePageSizes)
	case flags&4 != 0:
		m.unsupported(featureMemory64)
	case flags&2 != 0:
		m.unsupported(featureThreads)
	}
	least, most = m.u32(), math.MaxUint32
	if flags&1 != 0 {
		most = m.u32()
	}
	if least > most {
		m.malformed("a minimum of %d exceeds its maximum of %d", least, most)
	}
	return least, most
}

func (m *module) readMemory() {
	if m.memories++; m.memories > 1 {
		m.unsupported(featureMultiMemory)
	}
	m.info.Pages, _ = m.readLimits()
}

type table struct {
	element     byte
	least, most uint32
}

func (m *module) readTable() table {
	if m.peek() == typeEmpty {
		m.unsupported(featureTypedReferences)
	}
	m.tables++
	t := table{element: m.referenceType()}
	t.least, t.most = m.readLimits()
	return t
}

// readTables gives each table a maximum: an equal share of the entries left over.
func (m *module) readTables() {
	tables := make([]table, m.count("tables", maxTables))
	var entries uint64
	for i := range tables {
		tables[i] = m.readTable()
		entries += uint64(tables[i].least)
	}
	if m.limit("table entries", entries, MaxTableEntries); m.err != nil {
		return
	}
	for _, t := range tables {
		share := uint32(MaxTableEntries-entries) / uint32(len(tables))
		m.out[sectionTable].add(code{t.element, 1}.u32(t.least).u32(min(t.most, t.least+share)))
	}
}

func (m *module) readGlobalType() global {
	valueType, mutability := m.valueType(), m.byte()
	if mutability > 1 {
		m.malformed("unknown mutability %#x", mutability)
	}
	return global{valueType, mutability == 1}
}

func (m *module) readGlobal() code {
	start := m.pos
	m.globals = append(m.globals, m.readGlobalType())
	return m.readConstant(code{}.op(m.data[start:m.pos]...))
}

// readConstant appends a constant expression to out.
func (m *module) readConstant(out code) code {
	switch op := m.byte(); op {
	case opI32Const, opI64Const, opF32Const, opF64Const:
		out = m.readNumber(out, op)
	case opGlobalGet:
		out = out.with(op, m.index("imported global", m.importedGlobals))
	case opRefNull:
		out = out.op(op, m.referenceType())
	case opRefFunc:
		out = out.with(op, m.functionIndex())
	case opVector:
		if m.u32() != vectorConst {
			m.malformed("a vector instruction is not constant")
		}
		out = out.op(op, vectorConst).op(m.bytes(16)...)
	default:
		m.unknown(op)
	}
	if m.byte() != opEnd {
		m.unsupported(featureExtendedConst)
	}
	return out.op(opEnd)
}

func (m *module) readNumber(out code, op byte) code {
	switch out = out.op(op); op {
	case opI32Const:
		return out.signed(m.signed(32))
	case opI64Const:
		return out.signed(m.signed(64))
	case opF32Const:
		return out.op(m.bytes(4)...)
	default:
		return out.op(m.bytes(8)...)
	}
}

func (m *module) unknown(op byte) {
	if feature, ok := laterOpcodes[op]; ok {
		m.unsupported(feature)
	}
	m.malformed("unexpected instruction %#x", op)
}

// readElement rewrites an element segment, and adds its length to entries.
func (m *module) readElement(entries *uint64) code {
	const inactive, namesTable, expressions = 1, 2, 4
	flags := m.index("kind of element segment", 8)
	out := code{}.u32(flags)
	if flags&inactive == 0 {
		if flags&namesTable != 0 {
			out = out.u32(m.index("table", m.tables))
		}
		out = m.readConstant(out)
	}
	switch {
	case flags&(inactive|namesTable) == 0:
	case flags&expressions != 0:
		out = out.op(m.referenceType())
	default:
		out = out.u32(m.index("kind of element", 1))
	}
	n := m.count("elements", MaxTableEntries)
	*entries += uint64(n)
	m.limit("elements", *entries, MaxTableEntries)
	for out = out.u32(n); n > 0 && m.err == nil; n-- {
		if flags&expressions != 0 {
			out = m.readConstant(out)
		} else {
			out = out.u32(m.functionIndex())
		}
	}
	return out
}

// encodeNames renumbers the names of functions. Names are only a help in stack
// traces, so those after a flaw are dropped rather than refused.
func (m *module) encodeNames() code {
	const functionNames = 1
	r := reader{data: m.names, end: len(m.names)}
	for r.more() && r.byte() != functionNames {
		r.bytes(r.u32())
	}
	var names vector
	r.sized(func() {
		for range r.count("names", maxFunctions+maxImports) {
			index, name := r.index("function", len(m.functions)), r.name()
			if r.err != nil {
				return
			}
			name = strings.ToValidUTF8(name[:min(len(name), maxName)], "")
			names.add(code{}.u32(m.shifted(index)).name(name))
		}
	})
	return code{}.name("name").op(functionNames).sized(names.encode())
}
