package wasmtest

// Instructions with no immediates, or with the usual ones.
var (
	Unreachable = Code{0x00}
	End         = Code{0x0b}
	Return      = Code{0x0f}
	Drop        = Code{0x1a}
	MemoryGrow  = Code{0x40, 0}
	MemoryFill  = Code{0xfc, 11, 0}
	IsZero      = Code{0x45}
	Equal       = Code{0x46}
	Less        = Code{0x49} // unsigned
	Add         = Code{0x6a}
	Sub         = Code{0x6b}
	Mul         = Code{0x6c}
)

// I32 is i32.const.
func I32(n int32) Code {
	c := Code{0x41}
	for ; n < -64 || n > 63; n >>= 7 {
		c = append(c, byte(n)|0x80)
	}
	return append(c, byte(n)&0x7f)
}

// Op is an instruction with indexes as its immediates.
func Op(op byte, indexes ...int) Code {
	c := Code{op}
	for _, index := range indexes {
		c = append(c, U32(index)...)
	}
	return c
}

// Get is local.get.
func Get(local int) Code { return Op(0x20, local) }

// Set is local.set of value.
func Set(local int, value ...Code) Code { return Join(Join(value...), Op(0x21, local)) }

// GetGlobal is global.get.
func GetGlobal(global int) Code { return Op(0x23, global) }

// SetGlobal is global.set of value.
func SetGlobal(global int, value ...Code) Code { return Join(Join(value...), Op(0x24, global)) }

// Load is i32.load.
func Load(address Code, offset int) Code { return Join(address, Op(0x28, 0, offset)) }

// LoadByte is i32.load8_u.
func LoadByte(address Code, offset int) Code { return Join(address, Op(0x2d, 0, offset)) }

// Store is i32.store.
func Store(address Code, offset int, value ...Code) Code {
	return Join(address, Join(value...), Op(0x36, 0, offset))
}

// Call calls a function.
func Call(function int, arguments ...Code) Code { return Join(Join(arguments...), Op(0x10, function)) }

// Br is br.
func Br(label int) Code { return Op(0x0c, label) }

// Block is a block with no values.
func Block(body ...Code) Code { return Join(Code{0x02, 0x40}, Join(body...), End) }

// Loop is a loop with no values.
func Loop(body ...Code) Code { return Join(Code{0x03, 0x40}, Join(body...), End) }

// Forever repeats body without end.
func Forever(body ...Code) Code { return Loop(Join(body...), Br(0)) }

// If runs body if condition is not zero.
func If(condition Code, body ...Code) Code {
	return Join(condition, Code{0x04, 0x40}, Join(body...), End)
}

// Variable defines a mutable i32 global that starts at 0.
func Variable() Code { return Join(Code{0x7f, 1}, I32(0), End) }

// DataAt defines an active data segment.
func DataAt(address int32, content string) Code {
	return Join(Code{0}, I32(address), End, Sized(content))
}
