package vm

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/iree/bytecode"
	bt "github.com/gohal/gohal/internal/iree/bytecode/bytecodetest"
)

var errHost = errors.New("the host refuses")

// host is a host module that counts the references to its objects.
type host struct {
	references atomic.Int64
	// misused is set when an object is used after its last release.
	misused atomic.Bool
	// onSignal is what host.signal does.
	onSignal func(*Call) error
}

type object struct {
	host  *host
	count atomic.Int64
}

func (h *host) newObject() *object {
	o := &object{host: h}
	o.count.Store(1)
	h.references.Add(1)
	return o
}

func (o *object) add(n int64) {
	o.host.references.Add(n)
	if o.count.Add(n)-n <= 0 {
		o.host.misused.Store(true)
	}
}

func (o *object) Retain()          { o.add(1) }
func (o *object) Release()         { o.add(-1) }
func (o *object) TypeName() string { return "host.object" }

// hostImports are the functions of [host.modules], and then one that it lacks.
var hostImports = []bt.Import{
	0: {Name: "host.new", Signature: "v_r"},
	1: {Name: "host.references", Signature: "v_i"},
	2: {Name: "host.sum", Signature: "iCrIDCiDI_Ii"},
	3: {Name: "host.reverse", Signature: "iIfFr_rFfIi"},
	4: {Name: "host.refuse", Signature: "r_r"},
	5: {Name: "host.signal", Signature: "v_v"},
	6: {Name: "host.absent", Signature: "v_v", Optional: true},
}

func (h *host) modules() []*HostModule {
	return []*HostModule{{Name: "host", Version: 3, Types: []string{"host.object"}, Functions: []HostFunction{
		{"new", "v_r", func(c *Call) error { c.ReturnRef(h.newObject()); return nil }},
		{"references", "v_i", func(c *Call) error { c.ReturnI32(int32(h.references.Load())); return nil }},
		{"sum", "iCrIDCiDI_Ii", sum},
		{"reverse", "iIfFr_rFfIi", func(c *Call) error {
			i, l, f, d, r := c.I32(), c.I64(), c.F32(), c.F64(), c.Ref()
			c.ReturnRef(retain(r))
			c.ReturnF64(d)
			c.ReturnF32(f)
			c.ReturnI64(l)
			c.ReturnI32(i)
			return nil
		}},
		{"refuse", "r_r", func(c *Call) error { c.ReturnRef(h.newObject()); return errHost }},
		{"signal", "v_v", func(c *Call) error {
			if h.onSignal == nil {
				return nil
			}
			return h.onSignal(c)
		}},
	}}}
}

// sum returns the sum of its numbers, and how many of its refs are not null.
func sum(c *Call) error {
	total, refs := int64(c.I32()), int32(0)
	for range c.Count() {
		if c.Ref() != nil {
			refs++
		}
		total += c.I64()
	}
	for range c.Count() {
		total += int64(c.I32())
	}
	c.ReturnI64(total + c.I64())
	c.ReturnI32(refs)
	return nil
}

// link makes an instance. When the test ends it closes that, and checks that nothing is left.
func (h *host) link(tb testing.TB, modules ...*bytecode.Module) *Instance {
	tb.Helper()
	in, err := Link(tb.Context(), h.modules(), modules...)
	require.NoError(tb, err)
	tb.Cleanup(func() {
		assert.NoError(tb, in.Close(context.Background()))
		assert.Zero(tb, in.heap.used.Load(), "bytes of lists and buffers")
		h.assertReleased(tb)
	})
	return in
}

func (h *host) assertReleased(tb testing.TB) {
	tb.Helper()
	assert.Zero(tb, h.references.Load(), "references to objects")
	assert.False(tb, h.misused.Load(), "an object was used after its last release")
}

// hosted returns a module of functions, with the host's imports and some of everything else.
func hosted(functions ...bt.Function) bt.Module {
	return bt.Module{
		Types: []string{
			0: "!vm.opaque", 1: "!vm.buffer", 2: "!vm.list<?>", 3: "i8", 4: "i16", 5: "i32", 6: "i64", 7: "f32", 8: "f64", 9: "!host.object",
		},
		Rodata:      []string{"\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x8f", "other"},
		GlobalBytes: 16, GlobalRefs: 2, Imports: hostImports, Functions: functions,
	}
}

func loadCompiled(tb testing.TB, file []byte) *bytecode.Module {
	tb.Helper()
	m, err := bytecode.Load(input.Bytes(file))
	require.NoError(tb, err)
	return m
}

// call calls the last export that has a name.
func call(ctx context.Context, in *Instance, name string, args ...Value) ([]Value, error) {
	var f *Function
	for _, candidate := range in.Functions() {
		if candidate.Name == name {
			f = candidate
		}
	}
	results := make([]Value, len(f.Signature.Results))
	return results, in.Call(ctx, f, args, results)
}

// numbers returns the results of a function that returns only integers.
func numbers(tb testing.TB, in *Instance, name string, args ...Value) []int64 {
	tb.Helper()
	results, err := call(tb.Context(), in, name, args...)
	require.NoError(tb, err)
	numbers := make([]int64, len(results))
	for i, result := range results {
		if numbers[i] = int64(result.Bits); result.Kind == I32 {
			require.Zero(tb, result.Bits>>32)
			numbers[i] = int64(int32(result.Bits))
		}
	}
	return numbers
}

func i32(n int32) Value { return Value{Kind: I32, Bits: uint64(uint32(n))} }
func i64(n int64) Value { return Value{Kind: I64, Bits: uint64(n)} }

var ireeResult = regexp.MustCompile(`(?m)^result\[\d+]: i(?:32|64)=(-?\d+)$`)

// numbersOfIREE is like numbers, for the function "f" on IREE's runtime.
func numbersOfIREE(tb testing.TB, m bt.Module) []int64 {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "m.vmfb")
	cmd := testenv.IREE(tb, "iree-run-module", "--function=f", "--module="+path)
	require.NoError(tb, os.WriteFile(path, m.Bytes(tb), 0o600))
	output, err := cmd.CombinedOutput()
	require.NoError(tb, err, "%s", output)
	var numbers []int64
	for _, match := range ireeResult.FindAllSubmatch(output, -1) {
		n, err := strconv.ParseInt(string(match[1]), 10, 64)
		require.NoError(tb, err)
		numbers = append(numbers, n)
	}
	return numbers
}
