// rows_band.go explains the method. Each value takes a pair of vectors: one for rows 0 to 3, and one for rows 4 to 7.

#include "go_asm.h"
#include "textflag.h"

// Instructions on bytes, some of which Go's assembler lacks. Operands are the numbers of vector registers, in Arm's
// order: the destination comes first.
#define ENCODE(code, d, n, m) WORD $((code) | ((m) << 16) | ((n) << 5) | (d))
#define PLUS(d, n, m)   ENCODE(0x4e208400, d, n, m)
#define MASK(d, n, m)   ENCODE(0x4e201c00, d, n, m)
#define INSERT(d, n, m) ENCODE(0x6ea01c00, d, n, m)
#define UMIN(d, n, m)   ENCODE(0x6e206c00, d, n, m)
#define UMAX(d, n, m)   ENCODE(0x6e206400, d, n, m)
#define UQSUB(d, n, m)  ENCODE(0x6e202c00, d, n, m)
#define UHADD(d, n, m)  ENCODE(0x6e200400, d, n, m)
#define CMHS(d, n, m)   ENCODE(0x6e203c00, d, n, m)
#define EXT12(d, n, m)  ENCODE(0x6e006000, d, n, m)

// V0 to V7 hold four pixels of each row. V8 and V9 are the last pixels of the turn before, V10 and V11 the ones before
// those, and V12 to V15 take turns as above and corner. V16 to V23 are the masks, and V24 and V25 spread and pack.
// The rest are scratch.

// Puts yes into V28 wherever twice near is at most far.
#define CHOOSE(near, far, yes) UQSUB(31, far, near); CMHS(31, 31, near); INSERT(28, yes, 31)

// Where the corner lies between the other two, it wins unless it is at least twice as far from one as from the other.
#define PREDICT(v, left, above, corner, half) \
	UHADD(26, left, above);    \
	MASK(26, 26, 22+half);     \
	PLUS(v, v, 26);            \
	MASK(26, left, 16+half);   \
	MASK(27, above, 18+half);  \
	MASK(28, corner, 20+half); \
	UMIN(29, 26, 27);          \
	UMAX(27, 26, 27);          \
	UQSUB(26, 27, 28);         \
	UQSUB(30, 28, 29);         \
	CHOOSE(26, 30, 29);        \
	CHOOSE(30, 26, 27);        \
	PLUS(v, v, 28)

// One pixel of each row. The arguments name the first vector of each pair.
#define STEP(v, left, older, above, corner) \
	VLD1R.P (R2)(R4), [V26.S4];         \
	EXT12(above, 26, older);            \
	EXT12(above+1, older, older+1);     \
	PREDICT(v, left, above, corner, 0); \
	PREDICT(v+1, left+1, above+1, corner+1, 1)

#define TRANSPOSE(a, b, c, d) \
	VTRN1 b.S4, a.S4, V26.S4;   \
	VTRN2 b.S4, a.S4, V27.S4;   \
	VTRN1 d.S4, c.S4, V28.S4;   \
	VTRN2 d.S4, c.S4, V29.S4;   \
	VZIP1 V28.D2, V26.D2, a.D2; \
	VZIP1 V29.D2, V27.D2, b.D2; \
	VZIP2 V28.D2, V26.D2, c.D2; \
	VZIP2 V29.D2, V27.D2, d.D2

#define LOAD(v)  VLD1.P (R7)(R3), [v.B16]; VTBL V24.B16, [v.B16], v.B16
#define STORE(v) VTBL V25.B16, [v.B16], V26.B16; VST1.P [V26.B16], (R7)(R3)

TEXT ·band(SB), NOSPLIT, $0-56
	MOVD   out+0(FP), R0
	MOVD   in+8(FP), R1
	MOVD   above+16(FP), R2
	MOVD   line+24(FP), R3
	MOVD   pixel+32(FP), R4
	MOVD   quads+40(FP), R5
	MOVD   controls+48(FP), R6
	FMOVQ  (32*const_spread)(R6), F24
	FMOVQ  (32*const_pack)(R6), F25
	ADD    $(32*const_usesLeft), R6
	VLD1.P 64(R6), [V16.B16, V17.B16, V18.B16, V19.B16]
	VLD1   (R6), [V20.B16, V21.B16, V22.B16, V23.B16]
	VMOVI  $0, V8.B16
	VMOVI  $0, V9.B16
	VMOVI  $0, V10.B16
	VMOVI  $0, V11.B16
	VMOVI  $0, V14.B16
	VMOVI  $0, V15.B16

quad:
	MOVD R1, R7
	LOAD(V0); LOAD(V2); LOAD(V4); LOAD(V6)
	LOAD(V1); LOAD(V3); LOAD(V5); LOAD(V7)
	TRANSPOSE(V0, V2, V4, V6)
	TRANSPOSE(V1, V3, V5, V7)

	STEP(0, 8, 10, 12, 14)
	STEP(2, 0, 8, 14, 12)
	STEP(4, 2, 0, 12, 14)
	STEP(6, 4, 2, 14, 12)
	VMOV V6.B16, V8.B16
	VMOV V7.B16, V9.B16
	VMOV V4.B16, V10.B16
	VMOV V5.B16, V11.B16

	TRANSPOSE(V0, V2, V4, V6)
	TRANSPOSE(V1, V3, V5, V7)
	MOVD R0, R7
	STORE(V0); STORE(V2); STORE(V4); STORE(V6)
	STORE(V1); STORE(V3); STORE(V5); STORE(V7)
	ADD  R4<<2, R0
	ADD  R4<<2, R1
	SUBS $1, R5
	BNE  quad
	RET
