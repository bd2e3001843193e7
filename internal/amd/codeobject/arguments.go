package codeobject

import (
	"cmp"
	"math"
	"slices"

	"github.com/gohal/gohal/internal/base/input"
)

const (
	pointerSize = 8
	// maxUntypedWords bounds the arguments that are made up for a kernel, since nothing in the file stands behind them.
	maxUntypedWords = 64
)

// completeArgs makes the arguments fit the block, and keep clear of each other.
func (k *Kernel) completeArgs() error {
	if len(k.Args) == 0 {
		k.Args = untypedWords(k.KernargSize)
		return nil
	}
	// LLVM lists the whole hidden block even when a front end has asked for a shorter one.
	k.Args = slices.DeleteFunc(k.Args, func(a Arg) bool { return a.Kind.Hidden() && !a.endsWithin(k.KernargSize) })
	for i := range k.Args {
		a := &k.Args[i]
		if !a.endsWithin(math.MaxUint32) {
			return input.Damaged("argument %d (%d bytes at %d) ends beyond 4 GiB", i, a.Size, a.Offset)
		}
		// Some of AITER's kernels list more arguments than their block has room for.
		k.KernargSize = max(k.KernargSize, a.Offset+a.Size)
		a.completeKind()
	}
	if overlap(k.Args) {
		// HIP can launch such a kernel from a block that the caller has laid out.
		size := k.ExplicitSize()
		hidden := slices.DeleteFunc(k.Args, func(a Arg) bool { return !a.Kind.Hidden() || a.Offset < size })
		k.Args = append(untypedWords(size), hidden...)
	}
	return nil
}

func (a *Arg) endsWithin(size uint32) bool {
	return input.Within(uint64(a.Offset), uint64(a.Size), uint64(size))
}

// completeKind makes an argument untyped if it has no kind, or one that its size rules out.
func (a *Arg) completeKind() {
	switch {
	case a.Kind == "",
		a.Kind == ArgGlobalBuffer && a.Size != pointerSize,
		a.Kind == ArgDynamicSharedPointer && a.Size != 4 && a.Size != pointerSize:
		a.Kind = ArgUntyped
	case a.PointeeAlign != 0:
		a.PointeeAlign = powerOfTwoAlign(a.PointeeAlign)
	}
}

// untypedWords describes a block of unknown layout as arguments that can each take a pointer.
// The last takes all that is left.
func untypedWords(size uint32) []Arg {
	var args []Arg
	for offset := uint32(0); offset < size; offset += args[len(args)-1].Size {
		word := Arg{Kind: ArgUntyped, Offset: offset, Size: size - offset}
		if len(args) < maxUntypedWords-1 {
			word.Size = min(word.Size, pointerSize)
		}
		args = append(args, word)
	}
	return args
}

func overlap(args []Arg) bool {
	byPlace := func(a, b Arg) int { return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Size, b.Size)) }
	if !slices.IsSortedFunc(args, byPlace) {
		args = slices.SortedFunc(slices.Values(args), byPlace)
	}
	var end uint32
	for _, a := range args {
		if a.Offset < end {
			return true
		}
		end = a.Offset + a.Size
	}
	return false
}
