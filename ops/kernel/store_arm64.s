#include "textflag.h"
#include "neon_arm64.h"

// Moves the offset on by 16, or to last, so that the final block overlaps the one before.
#define NEXT_BLOCK(offset, last, loop) \
	CMP  last, offset;             \
	ADD  $16, offset;              \
	BEQ  4(PC);                    \
	CMP  last, offset;             \
	CSEL LT, offset, last, offset; \
	B    loop

#define REVERSED_BYTES(table) VMOVQ $0x08090a0b0c0d0e0f, $0x0001020304050607, table

// One row of pixels of 1 or 4 bytes.
TEXT ·mirrorNEON(SB), NOSPLIT, $0-32
	MOVD   dst+0(FP), R0
	MOVD   src+8(FP), R1
	MOVD   bytes+16(FP), R2
	MOVD   pixel+24(FP), R3
	REVERSED_BYTES(V1)
	TBNZ   $0, R3, start
	VREV32 V1.B16, V1.B16

start:
	SUB  $16, R2
	ADD  R2, R0
	MOVD $0, R3

block:
	ADD  R3, R1, R4
	SUB  R3, R0, R5
	VLD1 (R4), [V0.B16]
	VTBL V1.B16, [V0.B16], V0.B16
	VST1 [V0.B16], (R5)
	NEXT_BLOCK(R3, R2, block)
	RET

// One row of three channels, which go to planes unless plane is 0.
TEXT ·arrange3NEON(SB), NOSPLIT, $0-33
	MOVD  dst+0(FP), R0
	MOVD  src+8(FP), R1
	MOVD  width+16(FP), R2
	MOVD  plane+24(FP), R3
	MOVBU mirror+32(FP), R4
	REVERSED_BYTES(V3)
	SUB   $16, R2
	MOVD  $0, R5

block:
	ADD  R5<<1, R5, R6
	ADD  R1, R6
	VLD3 (R6), [V0.B16, V1.B16, V2.B16]
	MOVD R5, R6
	CBZ  R4, store
	SUB  R5, R2, R6
	VTBL V3.B16, [V0.B16], V0.B16
	VTBL V3.B16, [V1.B16], V1.B16
	VTBL V3.B16, [V2.B16], V2.B16

store:
	CBZ    R3, interleaved
	ADD    R0, R6
	VST1.P [V0.B16], (R6)(R3)
	VST1.P [V1.B16], (R6)(R3)
	VST1   [V2.B16], (R6)
	B      next

interleaved:
	ADD  R6<<1, R6
	ADD  R0, R6
	VST3 [V0.B16, V1.B16, V2.B16], (R6)

next:
	NEXT_BLOCK(R5, R2, block)
	RET

// The scales of twelve values are in V16 to V18, and their biases in V19 to V21.
#define START_CONVERT \
	MOVD dst+0(FP), R0;                  \
	MOVD src+8(FP), R1;                  \
	MOVD blocks+16(FP), R2;              \
	MOVD scale+24(FP), R3;               \
	MOVD bias+32(FP), R4;                \
	VLD1 (R3), [V16.S4, V17.S4, V18.S4]; \
	VLD1 (R4), [V19.S4, V20.S4, V21.S4]

// Two steps, since a fused one would round differently from other CPUs.
#define SCALE(v, third) UCVTF(v, v); FMUL(v, v, 16+third); FADD(v, v, 19+third)

// Leaves 24 floats in V0 to V5.
#define LOAD_FLOATS \
	VLD1.P 24(R1), [V3.B8, V4.B8, V5.B8]; \
	VUXTL  V3.B8, V3.H8;                  \
	VUXTL  V4.B8, V4.H8;                  \
	VUXTL  V5.B8, V5.H8;                  \
	VUXTL  V3.H4, V0.S4;                  \
	VUXTL2 V3.H8, V1.S4;                  \
	VUXTL  V4.H4, V2.S4;                  \
	VUXTL2 V4.H8, V3.S4;                  \
	VUXTL  V5.H4, V4.S4;                  \
	VUXTL2 V5.H8, V5.S4;                  \
	SCALE(0, 0); SCALE(1, 1); SCALE(2, 2); SCALE(3, 0); SCALE(4, 1); SCALE(5, 2)

TEXT ·convertFloat32NEON(SB), NOSPLIT, $0-40
	START_CONVERT

block:
	LOAD_FLOATS
	VST1.P [V0.S4, V1.S4, V2.S4], 48(R0)
	VST1.P [V3.S4, V4.S4, V5.S4], 48(R0)
	SUBS   $1, R2
	BNE    block
	RET

TEXT ·convertFloat16NEON(SB), NOSPLIT, $0-40
	START_CONVERT

block:
	LOAD_FLOATS
	FCVTN(22, 0)
	FCVTN2(22, 1)
	FCVTN(23, 2)
	FCVTN2(23, 3)
	FCVTN(24, 4)
	FCVTN2(24, 5)
	VST1.P [V22.H8, V23.H8, V24.H8], 48(R0)
	SUBS   $1, R2
	BNE    block
	RET

// Adds the lowest bit that will be kept, so that ties round to even.
#define BREAK_TIES(v) VSHL $15, v, V6.S4; VUSRA $31, V6.S4, v

TEXT ·convertBFloat16NEON(SB), NOSPLIT, $0-40
	START_CONVERT
	MOVD $0x7fff, R3
	VDUP R3, V7.S4

block:
	LOAD_FLOATS
	BREAK_TIES(V0.S4)
	BREAK_TIES(V1.S4)
	BREAK_TIES(V2.S4)
	BREAK_TIES(V3.S4)
	BREAK_TIES(V4.S4)
	BREAK_TIES(V5.S4)
	ADDHN(22, 0, 7)
	ADDHN2(22, 1, 7)
	ADDHN(23, 2, 7)
	ADDHN2(23, 3, 7)
	ADDHN(24, 4, 7)
	ADDHN2(24, 5, 7)
	VST1.P [V22.H8, V23.H8, V24.H8], 48(R0)
	SUBS   $1, R2
	BNE    block
	RET
