#include "go_asm.h"
#include "textflag.h"
#include "neon_arm64.h"

#define CLEAR_SUMS \
	VMOVI $0, V0.B16; \
	VMOVI $0, V1.B16; \
	VMOVI $0, V2.B16; \
	VMOVI $0, V3.B16

// One row, 16 values at a time. The last 16 overlap those before.
TEXT ·blendDownNEON(SB), NOSPLIT, $0-48
	MOVD dst+0(FP), R0
	MOVD src+8(FP), R1
	MOVD stride+16(FP), R2
	MOVD values+24(FP), R3
	MOVD weights+32(FP), R4
	MOVD taps+40(FP), R5
	SUB  $16, R3
	MOVD $0, R6

block:
	CLEAR_SUMS
	ADD  R6, R1, R7
	MOVD R4, R8
	MOVD R5, R9

tap:
	VLD1.P  (R7)(R2), [V4.B16]
	VLD1R.P 2(R8), [V6.H8]
	VUXTL2  V4.B16, V5.H8
	VUXTL   V4.B8, V4.H8
	SMLAL(0, 4, 6)
	SMLAL2(1, 4, 6)
	SMLAL(2, 5, 6)
	SMLAL2(3, 5, 6)
	SUBS    $1, R9
	BNE     tap

	RSHRN(4, 0, const_downShift)
	RSHRN2(4, 1, const_downShift)
	RSHRN(5, 2, const_downShift)
	RSHRN2(5, 3, const_downShift)
	ADD  R6<<1, R0, R7
	VST1 [V4.H8, V5.H8], (R7)
	CMP  R3, R6
	BEQ  done
	ADD  $16, R6
	CMP  R3, R6
	CSEL LT, R6, R3, R6
	B    block

done:
	RET

// The horizontal passes keep a row's sums in each of V0 to V3, and its destination in R10 to R13.
// R2, R14 and R15 are the bytes from the first source row to the others.
#define START_ALONG \
	MOVD dst+0(FP), R0;      \
	MOVD src+8(FP), R1;      \
	MOVD pitch+16(FP), R2;   \
	MOVD starts+24(FP), R3;  \
	MOVD lengths+32(FP), R4; \
	MOVD weights+40(FP), R5; \
	MOVD taps+48(FP), R6;    \
	MOVD width+56(FP), R7;   \
	LDP  (R0), (R10, R11);   \
	LDP  16(R0), (R12, R13); \
	LSL  $1, R2;             \
	LSL  $1, R2, R14;        \
	ADD  R2, R14, R15

// Leaves the pixel's start in R0, its weights in R8 and their number in R9.
#define START_PIXEL \
	CLEAR_SUMS;        \
	MOVW.P 4(R3), R0;  \
	MOVW.P 4(R4), R9;  \
	MOVD   R5, R8;     \
	ADD    R6<<1, R5

// One channel, eight taps at a time.
TEXT ·blendAlong1NEON(SB), NOSPLIT, $0-64
	START_ALONG

pixel:
	START_PIXEL
	ADD R0<<1, R1, R0

eight:
	VLD1.P 16(R8), [V16.H8]
	MOVD   R0, R19
	VLD1.P (R19)(R2), [V4.H8]
	VLD1.P (R19)(R2), [V5.H8]
	VLD1.P (R19)(R2), [V6.H8]
	VLD1   (R19), [V7.H8]
	SMLAL(0, 4, 16)
	SMLAL(1, 5, 16)
	SMLAL(2, 6, 16)
	SMLAL(3, 7, 16)
	SMLAL2(0, 4, 16)
	SMLAL2(1, 5, 16)
	SMLAL2(2, 6, 16)
	SMLAL2(3, 7, 16)
	ADD    $16, R0
	SUBS   $8, R9
	BGT    eight

	VADDP  V1.S4, V0.S4, V0.S4
	VADDP  V3.S4, V2.S4, V2.S4
	VADDP  V2.S4, V0.S4, V0.S4
	SRSHR(0, 0, const_alongShift)
	SQXTN(0, 0)
	SQXTUN(0, 0)
	VST1.P V0.B[3], 1(R13)
	VST1.P V0.B[2], 1(R12)
	VST1.P V0.B[1], 1(R11)
	VST1.P V0.B[0], 1(R10)
	SUBS   $1, R7
	BNE    pixel
	RET

// Three channels, a pixel and a spare lane at a time. The next pixel overwrites the spare byte.
TEXT ·blendAlong3NEON(SB), NOSPLIT, $0-64
	START_ALONG
	MOVD $3, R19

pixel:
	START_PIXEL
	ADD R0<<1, R0
	ADD R0<<1, R1, R0

tap:
	VLD1R.P 2(R8), [V16.H4]
	FMOVD   (R0)(R2), F5
	FMOVD   (R0)(R14), F6
	FMOVD   (R0)(R15), F7
	FMOVD.P 6(R0), F4
	SMLAL(0, 4, 16)
	SMLAL(1, 5, 16)
	SMLAL(2, 6, 16)
	SMLAL(3, 7, 16)
	SUBS    $1, R9
	BNE     tap

	SRSHR(0, 0, const_alongShift)
	SRSHR(1, 1, const_alongShift)
	SRSHR(2, 2, const_alongShift)
	SRSHR(3, 3, const_alongShift)
	SQXTN(0, 0)
	SQXTN2(0, 1)
	SQXTN(2, 2)
	SQXTN2(2, 3)
	SQXTUN(0, 0)
	SQXTUN2(0, 2)
	SUBS   $1, R7
	BEQ    last
	VST1.P V0.S[3], (R13)(R19)
	VST1.P V0.S[2], (R12)(R19)
	VST1.P V0.S[1], (R11)(R19)
	VST1.P V0.S[0], (R10)(R19)
	B      pixel

last:
	VST1.P V0.H[6], 2(R13)
	VST1   V0.B[14], (R13)
	VST1.P V0.H[4], 2(R12)
	VST1   V0.B[10], (R12)
	VST1.P V0.H[2], 2(R11)
	VST1   V0.B[6], (R11)
	VST1.P V0.H[0], 2(R10)
	VST1   V0.B[2], (R10)
	RET

// Multiplies and adds in two steps, since a fused one would round differently from other CPUs.
TEXT ·addRowNEON(SB), NOSPLIT, $0-29
	MOVD  sums+0(FP), R0
	MOVD  row+8(FP), R1
	MOVD  vectors+16(FP), R2
	FMOVS weight+24(FP), F2
	MOVBU presence+28(FP), R3
	VDUP  V2.S[0], V2.S4

vector:
	VLD1   (R0), [V0.S4]
	VLD1.P 16(R1), [V1.S4]
	CBNZ   R3, present
	FMUL(1, 1, 2)
	B      add

present:
	FCMEQ0(1, 1)
	VBIC(1, 2, 1)

add:
	FADD(0, 0, 1)
	VST1.P [V0.S4], 16(R0)
	SUBS   $1, R2
	BNE    vector
	RET

TEXT ·prefetchRows(SB), NOSPLIT, $0-32
	MOVD src+0(FP), R0
	MOVD stride+8(FP), R1
	MOVD bytes+16(FP), R2
	MOVD count+24(FP), R3

row:
	AND $-const_cacheLine, R0, R4
	ADD R2, R0, R5

line:
	PRFM (R4), PLDL1KEEP
	ADD  $const_cacheLine, R4
	CMP  R5, R4
	BLO  line
	ADD  R1, R0
	SUBS $1, R3
	BGT  row
	RET
