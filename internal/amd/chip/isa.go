package chip

// ISA holds the differences between instruction sets that their opcode tables do not show.
type ISA struct {
	// Opcodes names the opcode table, which chips with the same instructions share.
	Opcodes string

	ControlTraits
	ArithmeticTraits
	MemoryTraits
	MatrixTraits
	HazardTraits
}

var (
	cdna2  = ISA{"gfx90a", cdna2Control, cdna2Arithmetic, cdna2Memory, cdna2Matrix, cdna2Hazards}
	cdna3  = ISA{"gfx942", cdna3Control, cdna3Arithmetic, cdna3Memory, cdna3Matrix, cdna3Hazards}
	cdna4  = ISA{"gfx950", cdna4Control, cdna4Arithmetic, cdna4Memory, cdna4Matrix, cdna4Hazards}
	rdna2  = ISA{"gfx1030", rdna2Control, rdna2Arithmetic, rdna2Memory, rdna2Matrix, rdna2Hazards}
	rdna3  = ISA{"gfx1100", rdna3Control, rdna3Arithmetic, rdna3Memory, rdna3Matrix, rdna3Hazards}
	rdna35 = ISA{"gfx1151", rdna35Control, rdna3Arithmetic, rdna3Memory, rdna3Matrix, rdna35Hazards}
	rdna4  = ISA{"gfx1201", rdna4Control, rdna4Arithmetic, rdna4Memory, rdna4Matrix, rdna4Hazards}
)
