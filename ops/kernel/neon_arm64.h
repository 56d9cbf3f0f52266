// NEON instructions that Go's assembler lacks. Operands are the numbers of vector registers, in Arm's order: the
// destination comes first. A name that ends in 2 uses the upper half of its narrow operands.

#define ENCODE(code, d, n, m) WORD $((code) | ((m) << 16) | ((n) << 5) | (d))

// 16-bit products, added to 32-bit lanes.
#define SMLAL(d, n, m)  ENCODE(0x0e608000, d, n, m)
#define SMLAL2(d, n, m) ENCODE(0x4e608000, d, n, m)

// From 32-bit lanes.
#define SRSHR(d, n, shift)  ENCODE(0x4f002400, d, n, 64-(shift))
#define RSHRN(d, n, shift)  ENCODE(0x0f008c00, d, n, 32-(shift))
#define RSHRN2(d, n, shift) ENCODE(0x4f008c00, d, n, 32-(shift))
#define SQXTN(d, n)         ENCODE(0x0e614800, d, n, 0)
#define SQXTN2(d, n)        ENCODE(0x4e614800, d, n, 0)
#define ADDHN(d, n, m)      ENCODE(0x0e604000, d, n, m)
#define ADDHN2(d, n, m)     ENCODE(0x4e604000, d, n, m)

// From 16-bit lanes to bytes.
#define SQXTUN(d, n)  ENCODE(0x2e212800, d, n, 0)
#define SQXTUN2(d, n) ENCODE(0x6e212800, d, n, 0)

// On float32 lanes.
#define UCVTF(d, n)   ENCODE(0x6e21d800, d, n, 0)
#define FMUL(d, n, m) ENCODE(0x6e20dc00, d, n, m)
#define FADD(d, n, m) ENCODE(0x4e20d400, d, n, m)
#define FCMEQ0(d, n)  ENCODE(0x4ea0d800, d, n, 0)
#define FCVTN(d, n)   ENCODE(0x0e216800, d, n, 0)
#define FCVTN2(d, n)  ENCODE(0x4e216800, d, n, 0)

#define VBIC(d, n, m) ENCODE(0x4e601c00, d, n, m)
