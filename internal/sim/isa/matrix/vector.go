package matrix

const stripWidth = 16

type (
	vectorScratch struct{}
	vectorPlan    struct{}
	vectorDot     struct{}
)

func (*Product) planVectors() *vectorPlan                                   { return nil }
func (*vectorPlan) accumulate(*Product, *Scratch, *Operands, []uint32) bool { return false }
func (*Arithmetic) planVectorDot() *vectorDot                               { return nil }
func (*vectorDot) run(_, _, _, _ []uint32) int                              { return 0 }
