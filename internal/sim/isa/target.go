package isa

import (
	"fmt"
	"sync"

	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// Target is a processor whose machine code can be executed.
type Target uint8

// The targets.
const (
	GFX90A Target = iota + 1
	GFX942
	GFX1100
)

var targetNames = [...]string{GFX90A: "gfx90a", GFX942: "gfx942", GFX1100: "gfx1100"}

// ParseTarget returns the target with LLVM's processor name, such as "gfx942".
func ParseTarget(name string) (Target, bool) {
	for t := GFX90A; t <= GFX1100; t++ {
		if targetNames[t] == name {
			return t, true
		}
	}
	return 0, false
}

// String returns LLVM's processor name.
func (t Target) String() string {
	if t < GFX90A || t > GFX1100 {
		return fmt.Sprintf("Target(%d)", uint8(t))
	}
	return targetNames[t]
}

// decoders holds each target's decoder, which is made on first use.
var decoders = func() (all [len(targetNames)]func() (*decode.Decoder, error)) {
	for t := GFX90A; t <= GFX1100; t++ {
		all[t] = sync.OnceValues(func() (*decode.Decoder, error) { return decode.New(t.String()) })
	}
	return all
}()

func (t Target) decoder() (*decode.Decoder, error) {
	if t < GFX90A || t > GFX1100 {
		return nil, fmt.Errorf("cannot execute code for %v", t)
	}
	return decoders[t]()
}
