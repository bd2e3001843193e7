#include "go_asm.h"
#include "textflag.h"

GLOBL ·trampoline(SB), NOPTR|RODATA, $8
DATA ·trampoline(SB)/8, $callFrame<>(SB)

#define ARG(i) (Frame_Args+i*8)(R11)
#define ON_STACK(i) MOVQ ARG(i), AX; MOVQ AX, (i*8-48)(SP)

// void callFrame(Frame *), by the System V convention. The stack holds five
// arguments and the frame's address, which leaves it aligned to 16 bytes.
TEXT callFrame<>(SB), NOSPLIT, $48
	MOVQ DI, 40(SP)
	MOVQ DI, R11
	MOVQ ARG(0), DI
	MOVQ ARG(1), SI
	MOVQ ARG(2), DX
	MOVQ ARG(3), CX
	MOVQ ARG(4), R8
	MOVQ ARG(5), R9
	ON_STACK(6)
	ON_STACK(7)
	ON_STACK(8)
	ON_STACK(9)
	ON_STACK(10)
	XORL AX, AX // No vector register holds an argument.
	MOVQ Frame_target(R11), R10
	CALL R10
	MOVQ 40(SP), DI
	MOVQ AX, Frame_result(DI)
	RET
