#include "textflag.h"

// On amd64 every plain store is a release store.

// func Store64(p *uint64, v uint64)
TEXT ·Store64(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ v+8(FP), BX
	MOVQ BX, (AX)
	RET

// func Store32(p *uint32, v uint32)
TEXT ·Store32(SB), NOSPLIT, $0-12
	MOVQ p+0(FP), AX
	MOVL v+8(FP), BX
	MOVL BX, (AX)
	RET

// func StoreFence()
TEXT ·StoreFence(SB), NOSPLIT, $0-0
	SFENCE
	RET

// func Fence()
TEXT ·Fence(SB), NOSPLIT, $0-0
	MFENCE
	RET

// func storeThree(p *uint64, v uint64, q *uint32, w uint32, r *uint64, x uint64)
TEXT ·storeThree(SB), NOSPLIT, $0-48
	MOVQ p+0(FP), AX
	MOVQ v+8(FP), BX
	MOVQ BX, (AX)
	MOVQ q+16(FP), AX
	MOVL w+24(FP), BX
	MOVL BX, (AX)
	MOVQ r+32(FP), AX
	MOVQ x+40(FP), BX
	MOVQ BX, (AX)
	RET
