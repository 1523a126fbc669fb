//go:build weirasm

#include "go_asm.h"
#include "textflag.h"

// This is quick.go in assembly. The compiler turns each loop, and many a branch,
// into a trip through a jump table with every variable saved and restored, which
// makes that version well over twice as slow.
//
// The dearest thing left is the check on each access to memory. wazero leaves it out
// if the same 32-bit value has been checked with a higher offset since the last
// branch, so accesses are grouped round one address, and the highest goes first.

#define AT     R0  // the address of the next byte
#define END    R1  // of the record
#define BASE   R2  // the start of the text
#define STEP   R3
#define CELLS  R4  // of the record
#define STRIDE R5
#define THEN   R6  // the step's sequel
#define W      R7  // the word in hand
#define N      R8  // how many of its bytes belong to the value
#define START  R9  // of the value
#define DIGITS R10
#define SCALE  R11
#define MINUS  R12 // 1 or 0
#define LIMIT  R13 // the address after the last span
#define T      R14
#define RECORD R15 // the address of its span
#define NEAR   PC_B // the address of a group; no other variable has 32 bits, and nothing resumes here

// Until a value is read, its variables hold the step's text.
#define TEXT0 DIGITS
#define TEXT1 SCALE
#define MASK0 MINUS
#define MASK1 N
// INSIDE is the word after a value's first byte, which may be a quote.
#define INSIDE DIGITS

// GROUP makes the address on the stack NEAR, and checks so many bytes from it.
#define GROUP(size) I32WrapI64; Tee NEAR; I64Load $(size-8); Drop
#define NEARBY(offset) Get NEAR; I64Load $(offset)
// AHEAD loads from an offset in the value, whose group starts with the text before it.
#define AHEAD(offset) NEARBY(const_stepText+offset)

#define LOAD(address, offset) Get address; I32WrapI64; I64Load $offset
#define ADD(r, n)   Get r; I64Const $n; I64Add; Set r
#define FIRST_IS(c) Get W; I64Const $0xff; I64And; I64Const $c; I64Eq
#define NTH_IS(c)   Get W; Get N; I64Const $3; I64Shl; I64ShrU; I64Const $0xff; I64And; I64Const $c; I64Eq
#define IS_WANTED   Get THEN; I64Const $const_gap; I64GtU

// COUNT sets N to the number of bytes before the first whose high bit is set.
#define COUNT I64Const $0x8080808080808080; I64And; I64Ctz; I64Const $3; I64ShrU; Set N

// DIGIT_BYTES and PLAIN_BYTES set N to digitBytes(W) and plainBytes(W).
#define DIGIT_BYTES \
	Get W; I64Const $0x3030303030303030; I64Xor; Tee T; \
	I64Const $0x7676767676767676; I64Add; Get T; I64Or; COUNT

#define PLAIN_BYTES SPECIALS; COUNT

// SPECIALS sets the high bit of W's first quote, backslash or control character, and of none before it.
#define SPECIALS \
	Get W; I64Const $0x0202020202020202; I64Xor; I64Const $0x2121212121212121; I64Sub; \
	Get W; I64Const $0x5c5c5c5c5c5c5c5c; I64Xor; I64Const $0x0101010101010101; I64Sub; I64Or; \
	Get W; I64Const $-1; I64Xor; I64And

// EIGHT_DIGITS replaces eight digits on the stack with their value.
#define EIGHT_DIGITS \
	I64Const $0x0f0f0f0f0f0f0f0f; I64And; \
	I64Const $0xa01; I64Mul; I64Const $8; I64ShrU; I64Const $0x00ff00ff00ff00ff; I64And; \
	I64Const $0x640001; I64Mul; I64Const $16; I64ShrU; I64Const $0x0000ffff0000ffff; I64And; \
	I64Const $0x271000000001; I64Mul; I64Const $32; I64ShrU

// PUSH_DIGITS sets DIGITS to DIGITS*powers[N] + digitValue(W, N).
#define PUSH_DIGITS \
	MOVD $·powers(SB), T; \
	Get N; I64Const $3; I64Shl; Get T; I64Add; I32WrapI64; I64Load $0; Get DIGITS; I64Mul; \
	Get W; I64Const $32; Get N; I64Const $2; I64Shl; I64Sub; Tee T; I64Shl; Get T; I64Shl; \
	EIGHT_DIGITS; I64Add; Set DIGITS

// TAKE_DIGITS sets DIGITS to the first N bytes of W, N being 1 to 8.
#define TAKE_DIGITS Get W; I64Const $64; Get N; I64Const $3; I64Shl; I64Sub; I64Shl; EIGHT_DIGITS; Set DIGITS

// A turn of a loop pays for fuel, so these two take the first word before they enter theirs.

// PASS_DIGITS passes a run of digits, of which W has the first N.
#define PASS_DIGITS \
	IS_WANTED; If; PUSH_DIGITS; End; \
	Get AT; Get N; I64Add; Set AT; \
	Get N; I64Const $8; I64Eq; If; \
		Loop; \
			Get AT; Get END; I64GtU; BrIf mismatch; \
			LOAD(AT, 0); Set W; DIGIT_BYTES; \
			IS_WANTED; If; PUSH_DIGITS; End; \
			Get AT; Get N; I64Add; Set AT; \
			Get N; I64Const $8; I64Eq; BrIf $0; \
		End; \
	End

// PASS_WORD passes a word of the group if it is all plain, and otherwise leaves the loop with its marks in T.
#define PASS_WORD(offset) \
	NEARBY(offset); Set W; SPECIALS; I64Const $0x8080808080808080; I64And; Tee T; \
	I64Const $0; I64Ne; BrIf $1; \
	ADD(AT, 8)

// PASS_PLAIN passes the plain bytes of a string, of which W has the start.
#define PASS_PLAIN \
	PLAIN_BYTES; \
	Get AT; Get N; I64Add; Set AT; \
	Get N; I64Const $8; I64Eq; If; \
		Block; \
			Loop; \
				Get AT; Get END; I64GtU; BrIf mismatch; \
				Get AT; GROUP(32); \
				PASS_WORD(0); PASS_WORD(8); PASS_WORD(16); PASS_WORD(24); \
				Br $0; \
			End; \
		End; \
		Get T; I64Ctz; I64Const $3; I64ShrU; Tee N; Get AT; I64Add; Set AT; \
	End

// START_RECORD goes to the start of the record at RECORD, and to before the first step.
#define START_RECORD \
	LOAD(RECORD, 0); Tee T; I64Const $32; I64ShrU; Get BASE; I64Add; Set AT; \
	Get T; I64Const $0xffffffff; I64And; Get BASE; I64Add; Set END; \
	MOVD r+0(FP), T; \
	LOAD(T, Reader_steps); I64Const $step__size; I64Sub; Set STEP

// FINISH returns the number of records that matched.
#define FINISH \
	MOVD records_base+8(FP), T; \
	Get RECORD; Get T; I64Sub; I64Const $3; I64ShrU; Set T; \
	MOVD T, ret+48(FP); \
	RET

// STORE ends a value of a form, and goes on to the next step.
#define STORE(form) \
	IS_WANTED; I32Eqz; BrIf next; \
	Get THEN; I64Const $(const_gap+1); I64Sub; Get STRIDE; I64Mul; Get CELLS; I64Add; GROUP(Cell__size); \
	Get NEAR; form; I64Store $Cell_Form; \
	Get NEAR; Get DIGITS; I64Store $Cell_Digits; \
	Get NEAR; \
	Get START; Get BASE; I64Sub; I64Const $32; I64Shl; Get AT; Get BASE; I64Sub; I64Or; \
	I64Store $Cell_Span; \
	Br next

// func quick(r *Reader, records []Span, cells *Cell, stride uintptr) int
TEXT ·quick(SB), NOSPLIT, $0-56
	MOVD r+0(FP), T
	MOVD records_base+8(FP), RECORD
	MOVD cells+32(FP), CELLS
	MOVD stride+40(FP), STRIDE
	MOVD records_len+16(FP), N
	Get N; I64Const $3; I64Shl; Get RECORD; I64Add; Set LIMIT
	LOAD(T, Reader_text); Set BASE

mismatch:
	Block
		LOAD(T, (Reader_steps+8)); I64Eqz; BrIf mismatch
		START_RECORD

	next:
		Loop
			ADD(STEP, step__size)
			Get STEP; GROUP(step__size)
			NEARBY(step_plan); Tee T; I64Const $0xff; I64And; Get AT; I64Add; Tee AT
			Get END; I64GtU; BrIf mismatch
			Get T; I64Const $8; I64ShrU; Set THEN

			// The fixed text. Go puts nothing at the start of memory, so there are always 16 bytes to read.
			NEARBY(step_ending); Set TEXT0
			NEARBY(step_ending+8); Set TEXT1
			NEARBY(step_mask); Set MASK0
			NEARBY(step_mask+8); Set MASK1
			Get AT; I64Const $const_stepText; I64Sub; GROUP(const_stepText+17)
			NEARBY(0); Get TEXT0; I64Xor; Get MASK0; I64And
			NEARBY(8); Get TEXT1; I64Xor; Get MASK1; I64And
			I64Or
			AHEAD(0); Set W
			AHEAD(1); Set INSIDE
			I64Const $0; I64Ne; BrIf mismatch
			Get THEN; I64Const $const_gap; I64LtU
			If
				Get THEN; I64Const $const_moreText; I64Eq; BrIf next
				Get AT; Get END; I64Ne; BrIf mismatch
				ADD(RECORD, 8)
				ADD(CELLS, Cell__size)
				Get RECORD; Get LIMIT; I64Eq; BrIf mismatch
				START_RECORD
				Br next
			End

			// The value.
			Get AT; Set START

			FIRST_IS('"')
			If
				Get INSIDE; Set W
				PLAIN_BYTES
				Get N; I64Const $8; I64Eq
				If
					ADD(AT, 9)
					AHEAD(9); Set W
					PASS_PLAIN
					ADD(AT, 1)
				Else
					Get AT; Get N; I64Add; I64Const $2; I64Add; Set AT
				End
				NTH_IS('"'); I32Eqz; BrIf mismatch
				I64Const $0; Set DIGITS
				STORE(I64Const $const_FormText)
			End

			// Most numbers have no sign, and are whole with under 16 digits, or have under 8 bytes.
		unusual:
			Block
				DIGIT_BYTES
				Get N; I64Eqz; BrIf unusual
				FIRST_IS('0')
				If
					Get N; I64Const $1; I64GtU; BrIf mismatch
				End
				Get N; I64Const $8; I64Eq
				If
					AHEAD(8); Set W
					DIGIT_BYTES
					Get N; I64Const $8; I64Eq; BrIf unusual
					NTH_IS('.'); BrIf unusual
					Get AT; Get N; I64Add; I64Const $8; I64Add; Set AT
					IS_WANTED; I32Eqz; BrIf next
					AHEAD(0); EIGHT_DIGITS; Set DIGITS
					PUSH_DIGITS
					STORE(I64Const $0)
				End
				NTH_IS('.')
				If
					// The digits before the point move up over it, and a zero takes their place.
					I64Const $-256; Get N; I64Const $3; I64Shl; I64Shl; Set T
					Get W; I64Const $8; I64Shl; I64Const $0x30; I64Or; Tee SCALE
					Get W; I64Xor; Get T; I64And; Get SCALE; I64Xor; Set W
					Get N; I64Const $1; I64Add; Set SCALE
					DIGIT_BYTES
					Get N; I64Const $8; I64Eq; BrIf unusual
					Get N; Get SCALE; I64Sub; Tee SCALE; I64Eqz; BrIf mismatch
					Get AT; Get N; I64Add; Set AT
					IS_WANTED; I32Eqz; BrIf next
					TAKE_DIGITS
					STORE(Get SCALE)
				End
				Get AT; Get N; I64Add; Set AT
				IS_WANTED; I32Eqz; BrIf next
				TAKE_DIGITS
				STORE(I64Const $0)
			End

			AHEAD(0); Set W
			I64Const $0; Set DIGITS
			FIRST_IS('-'); I64ExtendI32U; Tee MINUS; I32WrapI64
			If
				ADD(AT, 1)
				LOAD(AT, 0); Set W
			End
			DIGIT_BYTES
			Get N; I64Eqz
			If
				Get MINUS; I32WrapI64; BrIf mismatch
				ADD(AT, 4)
				Get W; I32WrapI64; I32Const $const_nullWord; I32Eq
				If
					STORE(I64Const $const_FormNull)
				End
				Get W; I32WrapI64; I32Const $const_trueWord; I32Eq
				If
					I64Const $1; Set DIGITS
				Else
					ADD(AT, 1)
					Get W; I64Const $0xffffffffff; I64And; I64Const $const_falseWord; I64Ne; BrIf mismatch
				End
				STORE(I64Const $const_FormBool)
			End

			FIRST_IS('0')
			If
				Get N; I64Const $1; I64GtU; BrIf mismatch
			End
			I64Const $0; Set SCALE
			PASS_DIGITS
			NTH_IS('.')
			If
				ADD(AT, 1)
				Get AT; Set SCALE
				LOAD(AT, 0); Set W
				DIGIT_BYTES
				Get N; I64Eqz; BrIf mismatch
				PASS_DIGITS
				Get AT; Get SCALE; I64Sub; Set SCALE
			End
			IS_WANTED; I32Eqz; BrIf next

			// A number with too many digits, not counting its sign and point, is no decimal.
			Get AT; Get START; I64Sub; Tee T; I64Const $const_maxDigits; I64GtU
			If
				Get T; Get MINUS; I64Sub; Get SCALE; I64Const $0; I64Ne; I64ExtendI32U; I64Sub
				I64Const $const_maxDigits; I64GtU
				If
					I64Const $const_FormLong; Set SCALE
				End
			End
			Get DIGITS; I64Const $0; Get MINUS; I64Sub; I64Xor; Get MINUS; I64Add; Set DIGITS
			STORE(Get SCALE)
		End
	End
	FINISH
