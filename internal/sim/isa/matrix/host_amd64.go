package matrix

import (
	"golang.org/x/sys/cpu"

	"github.com/gohal/gohal/internal/amd/chip"
)

func hostRoutines() *routineSet {
	// Every processor with these also has F16C, which package cpu does not report.
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	return &routineSet{
		unpackValues: unpackValues, unpackRows: unpackRows, unpackColumns: unpackColumns, unpackIntegers: unpackIntegers,
		floatsInRange: floatsInRange, integersInRange: integersInRange, copiesAgree: copiesAgree,
		steps: map[stepKind]stepRoutine{
			{chip.SequentialAdder, 1, F32}:      sequential1,
			{chip.SequentialAdder, 2, F32}:      sequential2,
			{chip.SequentialAdder, 4, F32}:      sequential4,
			{chip.PairwiseAdder, 2, F32}:        pairwise2,
			{chip.PairwiseAdder, 4, F32}:        pairwise4,
			{chip.TruncatingAdder, 4, F32}:      truncating4,
			{chip.TruncatingAdder, 8, F32}:      truncating8,
			{chip.TruncatingAdder, 16, F32}:     truncating16,
			{chip.OnesComplementAdder, 2, F32}:  onesComplement2F32,
			{chip.OnesComplementAdder, 2, F16}:  onesComplement2F16,
			{chip.OnesComplementAdder, 2, BF16}: onesComplement2BF16,
			{chip.FlooringAdder, 4, F32}:        flooring4F32,
			{chip.FlooringAdder, 4, F16}:        flooring4F16,
			{chip.FlooringAdder, 4, BF16}:       flooring4BF16,
			{chip.FlooringAdder, 8, F32}:        flooring8F32,
			{depth: 4, sum: I32}:                integers4,
			{depth: 16, sum: I32}:               integers16,
		},
		floatDots: map[chip.Adder]dotRoutine{
			chip.SequentialAdder: dotSequential, chip.PairwiseAdder: dotPairwise,
			chip.OnesComplementAdder: dotOnesComplement, chip.FlooringAdder: dotFlooring,
		},
		integerDots: map[int]dotRoutine{8: dotBytes, 4: dotNibbles},
	}
}
