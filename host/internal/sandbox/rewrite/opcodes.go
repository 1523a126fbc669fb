package rewrite

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
	sectionTag
)

// sectionOrder is the order in which sections must appear.
var sectionOrder = []byte{
	sectionType, sectionImport, sectionFunction, sectionTable, sectionMemory, sectionGlobal,
	sectionExport, sectionStart, sectionElement, sectionDataCount, sectionCode, sectionData,
}

const (
	typeI32       = 0x7f
	typeI64       = 0x7e
	typeF32       = 0x7d
	typeF64       = 0x7c
	typeV128      = 0x7b
	typeFuncref   = 0x70
	typeExternref = 0x6f
	typeFunction  = 0x60
	typeEmpty     = 0x40
)

var typeNames = map[byte]string{
	typeI32: "i32", typeI64: "i64", typeF32: "f32", typeF64: "f64",
	typeV128: "v128", typeFuncref: "funcref", typeExternref: "externref",
}

func isReference(t byte) bool { return t == typeFuncref || t == typeExternref }

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstAccess  = 0x28
	opI64Load      = 0x29
	opI32Load8U    = 0x2d
	opFirstStore   = 0x36
	opI64Store     = 0x37
	opLastAccess   = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI32Eqz       = 0x45
	opI32Eq        = 0x46
	opI32LeU       = 0x4d
	opI32GeS       = 0x4e
	opI64Eqz       = 0x50
	opI64Eq        = 0x51
	opI32Add       = 0x6a
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opI64Add       = 0x7c
	opI32Wrap      = 0xa7
	opI64ExtendU   = 0xad
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
)

// Instructions that follow opMisc. Those before miscMemoryInit have no immediates.
const (
	miscMemoryInit = iota + 8
	miscDataDrop
	miscMemoryCopy
	miscMemoryFill
	miscTableInit
	miscElemDrop
	miscTableCopy
	miscTableGrow
	miscTableSize
	miscTableFill
)

// Instructions that follow opVector.
const (
	vectorStore           = 11 // the last of the plain loads and stores
	vectorConst           = 12
	vectorShuffle         = 13
	vectorI64Splat        = 18
	vectorFirstLane       = 21
	vectorI64Extract      = 29
	vectorI64Replace      = 30
	vectorLastLane        = 34
	vectorFirstLaneAccess = 84
	vectorLastLaneAccess  = 91
	vectorLoad32Zero      = 92
	vectorLoad64Zero      = 93
	vectorLast            = 255
	vectorLastRelaxed     = 275
)

// vectorGaps are the numbers up to vectorLast that name no instruction.
var vectorGaps = []uint32{
	154, 162, 165, 166, 175, 176, 178, 179, 180, 187,
	194, 197, 198, 207, 208, 210, 211, 212, 226, 238,
}

const (
	featureExceptions      = "exception handling"
	featureTailCalls       = "tail calls"
	featureTypedReferences = "typed function references"
	featureGC              = "garbage-collected types"
	featureThreads         = "threads (atomics and shared memory)"
	featureRelaxedSIMD     = "relaxed SIMD"
	featureMemory64        = "64-bit memory"
	featureMultiMemory     = "multiple memories"
	featureExtendedConst   = "extended constant expressions"
	featureWideArithmetic  = "wide arithmetic"
	featurePageSizes       = "custom page sizes"
)

// laterOpcodes names the proposals that added instructions after WebAssembly 2.0.
var laterOpcodes = map[byte]string{
	0x06: featureExceptions, 0x07: featureExceptions, 0x08: featureExceptions, 0x09: featureExceptions,
	0x0a: featureExceptions, 0x18: featureExceptions, 0x19: featureExceptions, 0x1f: featureExceptions,
	0x12: featureTailCalls, 0x13: featureTailCalls,
	0x14: featureTypedReferences, 0x15: featureTypedReferences, 0xd4: featureTypedReferences,
	0xd5: featureTypedReferences, 0xd6: featureTypedReferences,
	0xd3: featureGC, 0xfb: featureGC,
	0xfe: featureThreads,
}
