package chip

// HazardTraits say what a program must wait for by itself, because hardware does not.
type HazardTraits struct {
	// VectorCounterLimit and LDSCounterLimit are the most accesses that can be in flight. Another waits for room.
	VectorCounterLimit, LDSCounterLimit int
	// StoresCountAsLoads is set if vmcnt counts stores too. Otherwise they have a counter of their own.
	StoresCountAsLoads bool
	// SplitCounters is set if LDS and scalar memory have a counter each, in place of lgkmcnt.
	SplitCounters bool
	// FlatCountsInOrder is set if a flat access keeps its place in the counter of the memory that it did not go to.
	FlatCountsInOrder bool
	// LoadsWriteInOrder is set if, of two loads from vector memory to one register, the later one writes last.
	LoadsWriteInOrder bool

	// WaitStates is set if some instructions must be kept apart by others, or by s_nop, as CDNA's manuals list.
	// The other chips have few such pairs, and only vector arithmetic keeps those apart.
	WaitStates bool
	// ForwardingHazards is set if vector arithmetic must also wait for results that are scalar,
	// transcendental or shifted within their register, and longer for a wide store.
	ForwardingHazards bool
	// SeparateXDL is set if the matrix unit for narrow types, XDL, leaves products of f32 to the
	// vector ALU, and takes half the passes for a product of one block.
	SeparateXDL bool
	// LateMatrixResults is set if the results of XDL take one more wait state, and a 16×16 product of f64 twice the passes.
	LateMatrixResults bool
	// TransUseHazard is set if nothing holds back vector arithmetic that reads a transcendental result.
	TransUseHazard bool
	// CmpxPermlaneHazard is set if v_permlane may not follow v_cmpx.
	CmpxPermlaneHazard bool
}

var (
	cdna2Hazards = HazardTraits{VectorCounterLimit: 63, LDSCounterLimit: 15, StoresCountAsLoads: true, LoadsWriteInOrder: true, WaitStates: true}
	cdna3Hazards = cdna2Hazards.with(func(t *HazardTraits) { t.ForwardingHazards, t.SeparateXDL = true, true })
	cdna4Hazards = cdna3Hazards.with(func(t *HazardTraits) { t.LateMatrixResults = true })

	rdna2Hazards  = HazardTraits{VectorCounterLimit: 63, LDSCounterLimit: 63, FlatCountsInOrder: true, LoadsWriteInOrder: true}
	rdna3Hazards  = rdna2Hazards.with(func(t *HazardTraits) { t.TransUseHazard, t.CmpxPermlaneHazard = true, true })
	rdna35Hazards = rdna3Hazards.with(func(t *HazardTraits) { t.TransUseHazard = false })
	rdna4Hazards  = rdna35Hazards.with(func(t *HazardTraits) { t.SplitCounters, t.LoadsWriteInOrder = true, false })
)

// with returns a changed copy of t.
func (t HazardTraits) with(change func(*HazardTraits)) HazardTraits {
	change(&t)
	return t
}
