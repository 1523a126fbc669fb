//go:build weirasm

#include "go_asm.h"
#include "textflag.h"

// This is quick.go in assembly. The compiler turns each loop, and many a branch,
// into a trip through a jump table with every variable saved and restored, which
// makes that version well over twice as slow.

#define AT     R0  // the address of the next byte
#define END    R1  // of the record
#define BASE   R2  // the start of the record
#define STEP   R3
#define FOUND  R4
#define SIZE   R5  // of the step's text
#define THEN   R6  // the step's sequel
#define W      R7  // the word in hand
#define N      R8  // how many of its bytes belong to the value
#define START  R9  // of the value
#define DIGITS R10
#define SCALE  R11
#define MINUS  R12 // 1 or 0
#define POWERS R13
#define T      R14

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

#define PLAIN_BYTES \
	Get W; I64Const $0x0202020202020202; I64Xor; I64Const $0x2121212121212121; I64Sub; \
	Get W; I64Const $0x5c5c5c5c5c5c5c5c; I64Xor; I64Const $0x0101010101010101; I64Sub; I64Or; \
	Get W; I64Const $-1; I64Xor; I64And; COUNT

// PUSH_DIGITS sets DIGITS to DIGITS*powers[N] + digitValue(W, N).
#define PUSH_DIGITS \
	Get N; I64Const $3; I64Shl; Get POWERS; I64Add; I32WrapI64; I64Load $0; Get DIGITS; I64Mul; \
	Get W; I64Const $32; Get N; I64Const $2; I64Shl; I64Sub; Tee T; I64Shl; Get T; I64Shl; \
	I64Const $0x0f0f0f0f0f0f0f0f; I64And; \
	I64Const $0xa01; I64Mul; I64Const $8; I64ShrU; I64Const $0x00ff00ff00ff00ff; I64And; \
	I64Const $0x640001; I64Mul; I64Const $16; I64ShrU; I64Const $0x0000ffff0000ffff; I64And; \
	I64Const $0x271000000001; I64Mul; I64Const $32; I64ShrU; \
	I64Add; Set DIGITS

// PASS_DIGITS passes a run of digits, of which W has the first N.
#define PASS_DIGITS \
	Loop; \
		IS_WANTED; If; PUSH_DIGITS; End; \
		Get AT; Get N; I64Add; Set AT; \
		Get N; I64Const $8; I64Eq; If; \
			Get AT; Get END; I64LeU; If; \
				LOAD(AT, 0); Set W; DIGIT_BYTES; Br $2; \
			End; \
		End; \
	End

// func quick(r *Reader, size int) bool
TEXT ·quick(SB), NOSPLIT, $0-17
	MOVD r+0(FP), T
	MOVD size+8(FP), END
	MOVD $·powers(SB), POWERS
	LOAD(T, Reader_text); Tee BASE; Tee AT; Get END; I64Add; Set END
	LOAD(T, Reader_found); Set FOUND
	LOAD(T, Reader_steps); I64Const $step__size; I64Sub; Set STEP

mismatch:
	Block
		LOAD(T, (Reader_steps+8)); I64Eqz; BrIf mismatch

	next:
		Loop
			Get AT; Get END; I64GtU; BrIf mismatch
			ADD(STEP, step__size)
			LOAD(STEP, step_plan); Tee T; I64Const $0xff; I64And; Set SIZE
			Get T; I64Const $8; I64ShrU; Set THEN

			// The fixed text.
			LOAD(AT, 0); LOAD(STEP, step_first); I64Xor; Set W
			Get AT; Get SIZE; I64Add; Set AT
			Get SIZE; I64Const $8; I64GtU
			If
				Get AT; I64Const $8; I64Sub; I32WrapI64; I64Load $0
				LOAD(STEP, step_last); I64Xor; Get W; I64Or; Set W
			Else
				Get W; I64Const $64; Get SIZE; I64Const $3; I64Shl; I64Sub; I64Shl; Set W
			End
			Get W; I64Const $0; I64Ne; BrIf mismatch
			Get THEN; I64Const $const_gap; I64LtU
			If
				Get THEN; I64Const $const_moreText; I64Eq; BrIf next
				Get AT; Get END; I64Ne; BrIf mismatch
				MOVB $1, ret+16(FP)
				RET
			End

			// The value.
			Get AT; Set START
			LOAD(AT, 0); Set W
			I64Const $const_notDecimal; Set SCALE

		value:
			Block
				FIRST_IS('"')
				If
					Get W; I64Const $0x40; I64Or; Set W // the quote becomes a letter
					Loop
						PLAIN_BYTES
						Get AT; Get N; I64Add; Set AT
						Get N; I64Const $8; I64Eq
						If
							Get AT; Get END; I64GtU; BrIf mismatch
							LOAD(AT, 0); Set W
							Br $1
						End
					End
					ADD(AT, 1)
					NTH_IS('"'); BrIf value
					Br mismatch
				End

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
					Get W; I32WrapI64; I32Const $const_nullWord; I32Eq; BrIf value
					Get W; I32WrapI64; I32Const $const_trueWord; I32Eq; BrIf value
					ADD(AT, 1)
					Get W; I64Const $0xffffffffff; I64And; I64Const $const_falseWord; I64Eq; BrIf value
					Br mismatch
				End

				FIRST_IS('0')
				If
					Get N; I64Const $1; I64GtU; BrIf mismatch
				End
				I64Const $0; Tee DIGITS; Set SCALE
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
			End

			IS_WANTED; I32Eqz; BrIf next

			// A number with too many digits, not counting its sign and point, is no decimal.
			Get AT; Get START; I64Sub; Tee T; I64Const $const_maxDigits; I64GtU
			If
				Get T; Get MINUS; I64Sub; Get SCALE; I64Const $0; I64Ne; I64ExtendI32U; I64Sub
				I64Const $const_maxDigits; I64GtU
				If
					I64Const $const_notDecimal; Set SCALE
				End
			End

			Get THEN; I64Const $(const_gap+1); I64Sub; I64Const $found__size; I64Mul; Get FOUND; I64Add; Set T
			Get T; I32WrapI64; Get SCALE; I64Store $found_scale
			Get T; I32WrapI64
			Get DIGITS; I64Const $0; Get MINUS; I64Sub; I64Xor; Get MINUS; I64Add
			I64Store $found_digits
			Get T; I32WrapI64
			Get START; Get BASE; I64Sub; I64Const $32; I64Shl; Get AT; Get BASE; I64Sub; I64Or
			I64Store $found_span
			Br next
		End
	End
	MOVB $0, ret+16(FP)
	RET
