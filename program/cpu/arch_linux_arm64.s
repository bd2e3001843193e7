#include "go_asm.h"
#include "textflag.h"

GLOBL ·trampoline(SB), NOPTR|RODATA, $8
DATA ·trampoline(SB)/8, $runGroups<>(SB)

// FPCR's bit that flushes denormals to zero.
#define FLUSH_DENORMALS 0x1000000

#define WORKGROUP(field) (call_workgroup+field)(R19)
#define DISPATCH(field) (call_dispatch+field)(R19)

// int runGroups(call *), by the AAPCS64 convention. R19 holds the call, and R20 the
// old FPCR. It makes its own frame, since Go's keeps a word below the stack pointer.
TEXT runGroups<>(SB), NOSPLIT|NOFRAME, $0
	STP.W (R29, R30), -32(RSP)
	STP   (R19, R20), 16(RSP)
	MOVD  RSP, R29
	MOVD  R0, R19
	MRS   FPCR, R20
	ORR   $FLUSH_DENORMALS, R20, R1
	MSR   R1, FPCR

next:
	MOVD  call_environment(R19), R0
	ADD   $call_dispatch, R19, R1
	ADD   $call_workgroup, R19, R2
	MOVD  call_function(R19), R3
	CALL  (R3)
	CBNZW R0, done
	MOVD  call_remaining(R19), R1
	SUB   $1, R1
	MOVD  R1, call_remaining(R19)
	CBZ   R1, done

	MOVWU WORKGROUP(workgroupState_X), R1
	MOVWU DISPATCH(dispatchState_CountX), R2
	ADD   $1, R1
	MOVW  R1, WORKGROUP(workgroupState_X)
	CMP   R1, R2
	BNE   next
	MOVW  ZR, WORKGROUP(workgroupState_X)
	MOVWU WORKGROUP(workgroupState_Y), R1
	MOVWU DISPATCH(dispatchState_CountY), R2
	ADD   $1, R1
	MOVW  R1, WORKGROUP(workgroupState_Y)
	CMP   R1, R2
	BNE   next
	MOVW  ZR, WORKGROUP(workgroupState_Y)
	MOVHU WORKGROUP(workgroupState_Z), R1
	ADD   $1, R1
	MOVH  R1, WORKGROUP(workgroupState_Z)
	B     next

done:
	MSR   R20, FPCR
	LDP   16(RSP), (R19, R20)
	LDP.P 32(RSP), (R29, R30)
	RET

// The barriers' options: the inner shareable domain, and the whole system.
#define ISH 0xb
#define SY 0xf

// func syncInstructions(code []byte)
TEXT ·syncInstructions(SB), NOSPLIT, $0-24
	MOVD code_base+0(FP), R0
	MOVD code_len+8(FP), R1
	CBZ  R1, done
	ADD  R0, R1

	// CTR_EL0 has the logarithms of the words in a line of each cache.
	MRS  CTR_EL0, R2
	MOVD $4, R3
	UBFX $16, R2, $4, R4
	LSL  R4, R3, R4
	AND  $15, R2, R5
	LSL  R5, R3, R5
	MOVD R0, R2

clean:
	DC  CVAU, R2
	ADD R4, R2
	CMP R1, R2
	BLO clean
	DSB $ISH

invalidate:
	WORD $0xd50b7520 // IC IVAU, R0, which Go's assembler lacks
	ADD  R5, R0
	CMP  R1, R0
	BLO  invalidate
	DSB  $ISH
	ISB  $SY

done:
	RET
