// Matrix writes the assembly of package sim/isa/matrix, and the Go file that declares it.
// That package's vector.go has the types, and says which values the routines can take.
//
// Usage:
//
//	matrix FOLDER
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gohal/gohal/internal/devtools/avxgen"
)

// ctx collects the assembly, and declarations the Go file.
var (
	ctx          = build.NewContext()
	declarations strings.Builder
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "matrix:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: matrix FOLDER")
	}
	unpackers()
	checks()
	steps()
	dots()

	_, assembly, err := avxgen.Compile(ctx)
	if err != nil {
		return err
	}
	return avxgen.Write(args[0], assembly, "package matrix\n"+declarations.String())
}

// withoutTypes hides the types of package matrix from avo, which needs only the sizes of arguments.
var withoutTypes = strings.NewReplacer(
	"*tile", "*byte", "*unpacking", "*byte", "*partial", "*byte", "*dotUnpacking", "*byte",
	"[]chunk", "[]byte", "[]vectorStrip", "[]byte")

// function starts a routine.
func function(name, signature string) {
	fmt.Fprintf(&declarations, "\n//go:noescape\nfunc %s%s\n", name, signature)
	ctx.Function(name)
	ctx.Attributes(attr.NOSPLIT)
	ctx.SignatureExpr("func" + withoutTypes.Replace(signature))
}

func finish() {
	ctx.VZEROUPPER()
	ctx.RET()
}

// pointer returns the memory that an argument points to.
func pointer(name string) operand.Mem {
	return operand.Mem{Base: ctx.Load(ctx.Param(name), ctx.GP64())}
}

// argument returns a 32-bit argument in every lane.
func argument(name string) vector {
	x := ctx.XMM()
	ctx.VMOVD(ctx.Load(ctx.Param(name), ctx.GP32()), x)
	return apply(ctx.VPBROADCASTD, x)
}

// field returns a field of the struct at m, by its name in go_asm.h.
func field(m operand.Mem, name string) operand.Mem {
	m.Symbol = operand.Symbol{Name: name}
	return m
}

// offsetBy returns m plus the 32-bit number of bytes that offset holds.
func offsetBy(m, offset operand.Mem) operand.Mem {
	r := ctx.GP64()
	ctx.MOVL(offset, r.As32())
	ctx.ADDQ(m.Base, r)
	return operand.Mem{Base: r}
}

// eachOf writes a loop over an argument that is a slice of structs. It must not be empty.
func eachOf(name, structName string, body func(element operand.Mem)) {
	element := operand.Mem{Base: ctx.Load(ctx.Param(name).Base(), ctx.GP64())}
	count := ctx.Load(ctx.Param(name).Len(), ctx.GP64())
	loop := newLabel()
	ctx.Label(string(loop))
	body(element)
	ctx.LEAQ(field(element, structName+"__size"), element.Base)
	ctx.DECQ(count)
	ctx.JNZ(loop)
}

var labels int

func newLabel() operand.LabelRef {
	labels++
	return operand.LabelRef(fmt.Sprint("label", labels))
}

// returnIfZero returns whether all bits of x are zero.
func returnIfZero(x vector) {
	var result reg.Register = ctx.GP8()
	ctx.VPTEST(x, x)
	ctx.SETEQ(result)
	ctx.Store(result, ctx.ReturnIndex(0))
	finish()
}
