package rewrite

// Limits on a module's shape. The compiler allocates by these counts, so they
// are checked before it sees the module. Real toolchains stay far below them.
const (
	maxTypes     = 10_000
	maxArity     = 1_000 // parameters, or results, of one type
	maxImports   = 1_000
	maxExports   = 100_000
	maxFunctions = 200_000
	maxGlobals   = 10_000
	maxTables    = 100
	maxSegments  = 200_000
	maxDropped   = 1_000   // data segments that code may drop
	maxBody      = 2 << 20 // bytes of one function
	maxLocals    = 50_000  // of one function
	maxLoops     = 2_000   // of one function; compile time grows with their square
	maxAllLocals = 4 << 20
	maxName      = 256 // bytes of a function's name that a stack trace keeps

	// maxTangle bounds a function's variables times its blocks and calls, which
	// is what the compiler's time and memory grow with.
	maxTangle = 1 << 24

	// maxPieces is the size of the largest Go function that is given a structured copy.
	maxPieces = 300

	// In Go's code, checks are shared up to maxOffset and for the top maxOperands of the stack,
	// and a copy of up to maxInlined bytes is made by words.
	maxOffset, maxOperands, maxInlined = 1 << 20, 64, 96

	// maxGap is the longest run of zeros across which data segments are joined.
	maxGap = 64
	// maxImageGaps is how much larger than its module an image of the data may be.
	maxImageGaps = 2 << 20

	// MaxTableEntries bounds all tables together, and all element segments together.
	MaxTableEntries = 1 << 20
)

// What code costs. A unit of fuel stands for about 16 simple instructions.
const (
	instructionsPerFuel = 16
	// A function of up to freeInstructions goes unmetered, so a call pays a share of that.
	callInstructions = 32
	freeInstructions = 256
	// growInstructions is the price of an instruction that leaves compiled code.
	growInstructions = 512
	// A bulk operation on at most freeLength items costs as much as a call.
	// A longer one costs a unit for each 1<<lengthShift items.
	freeLength  = 512
	lengthShift = 6

	// A frame's size in bytes is estimated from its function's locals and length.
	frameBase           = 64
	framePerLocal       = 8
	instructionsPerByte = 2
)
