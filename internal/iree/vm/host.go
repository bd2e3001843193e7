package vm

import (
	"context"
	"fmt"
	"math"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
)

// HostModule is a module written in Go.
type HostModule struct {
	Name    string
	Version uint32
	// Types names the types of ref that it provides, such as "hal.buffer".
	Types     []string
	Functions []HostFunction
}

// HostFunction is a function of a [HostModule].
type HostFunction struct {
	// Name leaves out the module's, as in "fence.create".
	Name string
	// Signature is a [bytecode.Signature] without its leading 0, such as "rI_r" or "v_i".
	Signature string
	// Call must not keep its argument.
	Call func(*Call) error
}

// Call is a call of a host function. The function reads its arguments in the order of
// its signature, and may leave the last ones unread. Then it returns each result in order.
// The arguments stay in the caller's registers, and nothing here allocates.
type Call struct {
	ctx    context.Context
	caller frame
	args   []bytecode.Register
	counts []uint16
	// nextArg and nextCount are indices, since changing a slice would cost a write barrier.
	nextArg, nextCount int
	// results wait here until the function returns, since their registers may still hold arguments.
	results []Value
}

// Context returns the context that was given to [Instance.Call], [Link] or [Instance.Close].
func (c *Call) Context() context.Context { return c.ctx }

func (c *Call) next() bytecode.Register {
	c.nextArg++
	return c.args[c.nextArg-1]
}

// I32 reads the next argument, an i.
func (c *Call) I32() int32 { return int32(c.caller.words[c.next()]) }

// I64 reads the next argument, an I.
func (c *Call) I64() int64 { return int64(c.caller.words[c.next()]) }

// F32 reads the next argument, an f.
func (c *Call) F32() float32 { return math.Float32frombits(uint32(c.caller.words[c.next()])) }

// F64 reads the next argument, an F.
func (c *Call) F64() float64 { return math.Float64frombits(c.caller.words[c.next()]) }

// Ref reads the next argument, an r. It is borrowed until the function returns, and may be null or of any type.
func (c *Call) Ref() Ref { return c.caller.ref(c.next()) }

// Count returns how many tuples follow at the next C...D of the signature.
func (c *Call) Count() int {
	c.nextCount++
	return int(c.counts[c.nextCount-1])
}

// ReturnI32 gives the next result, an i.
func (c *Call) ReturnI32(v int32) { c.add(Value{Kind: I32, Bits: uint64(v)}) }

// ReturnI64 gives the next result, an I.
func (c *Call) ReturnI64(v int64) { c.add(Value{Kind: I64, Bits: uint64(v)}) }

// ReturnF32 gives the next result, an f.
func (c *Call) ReturnF32(v float32) { c.add(Value{Kind: F32, Bits: uint64(math.Float32bits(v))}) }

// ReturnF64 gives the next result, an F.
func (c *Call) ReturnF64(v float64) { c.add(Value{Kind: F64, Bits: math.Float64bits(v)}) }

// ReturnRef gives the next result, an r, and hands over one reference. The VM releases it if the function then fails.
func (c *Call) ReturnRef(ref Ref) { c.add(Value{Kind: Reference, Ref: ref}) }

func (c *Call) add(result Value) { c.results = append(c.results, result) }

// run calls a host function for the instruction in of the caller.
func (c *Call) run(callee *imported, caller *frame, in *bytecode.Instruction) error {
	c.caller, c.args, c.counts, c.nextArg, c.nextCount = *caller, in.Args, in.Counts, 0, 0
	err := callee.host(c)
	if err == nil && !hasKinds(c.results, callee.Signature.Results) {
		err = fmt.Errorf("%w: its results do not match its signature, %v", hal.ErrState, callee.Signature)
	}
	if err != nil {
		for _, result := range c.results {
			release(result.Ref)
		}
		clear(c.results)
		c.results = c.results[:0]
		return fmt.Errorf("%s: %w", callee.Name, err)
	}
	caller.discard(in.Dead)
	for i, r := range in.Results {
		if result := &c.results[i]; r.IsRef() {
			caller.setRef(r, take(&result.Ref, true))
		} else {
			caller.words[r] = result.Bits
		}
	}
	c.results = c.results[:0]
	return nil
}

func hasKinds(values []Value, letters string) bool {
	if len(values) != len(letters) {
		return false
	}
	for i := range values {
		if values[i].Kind != Kind(letters[i]) {
			return false
		}
	}
	return true
}
