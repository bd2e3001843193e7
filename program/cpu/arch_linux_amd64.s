#include "go_asm.h"
#include "textflag.h"

GLOBL ·trampoline(SB), NOPTR|RODATA, $8
DATA ·trampoline(SB)/8, $runGroups<>(SB)

// MXCSR's bits that flush denormal results and operands to zero.
#define FLUSH_DENORMALS 0x8040

#define WORKGROUP(field) (call_workgroup+field)(CX)
#define DISPATCH(field) (call_dispatch+field)(CX)

// int runGroups(call *), by the System V convention. The stack holds the call's
// address and two values of MXCSR, which leaves it aligned to 16 bytes.
TEXT runGroups<>(SB), NOSPLIT, $16
	MOVQ    DI, 0(SP)
	MOVQ    DI, CX
	STMXCSR 8(SP)
	MOVL    8(SP), AX
	ORL     $FLUSH_DENORMALS, AX
	MOVL    AX, 12(SP)
	LDMXCSR 12(SP)

next:
	MOVQ  call_environment(CX), DI
	LEAQ  call_dispatch(CX), SI
	LEAQ  call_workgroup(CX), DX
	MOVQ  call_function(CX), AX
	CALL  AX
	TESTL AX, AX
	JNE   done
	MOVQ  0(SP), CX
	DECQ  call_remaining(CX)
	JEQ   done

	INCL WORKGROUP(workgroupState_X)
	MOVL WORKGROUP(workgroupState_X), DX
	CMPL DX, DISPATCH(dispatchState_CountX)
	JNE  next
	MOVL $0, WORKGROUP(workgroupState_X)
	INCL WORKGROUP(workgroupState_Y)
	MOVL WORKGROUP(workgroupState_Y), DX
	CMPL DX, DISPATCH(dispatchState_CountY)
	JNE  next
	MOVL $0, WORKGROUP(workgroupState_Y)
	INCW WORKGROUP(workgroupState_Z)
	JMP  next

done:
	LDMXCSR 8(SP)
	RET

// func cpuid(leaf, subleaf uint32) [4]uint32
TEXT ·cpuid(SB), NOSPLIT, $0-24
	MOVL leaf+0(FP), AX
	MOVL subleaf+4(FP), CX
	CPUID
	MOVL AX, ret_0+8(FP)
	MOVL BX, ret_1+12(FP)
	MOVL CX, ret_2+16(FP)
	MOVL DX, ret_3+20(FP)
	RET

// func xcr0() uint32
TEXT ·xcr0(SB), NOSPLIT, $0-4
	XORL CX, CX
	XGETBV
	MOVL AX, ret+0(FP)
	RET
