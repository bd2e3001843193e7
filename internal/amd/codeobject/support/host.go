package support

import (
	"encoding/binary"
	"slices"

	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/hostcall"
)

// Services holds the hidden arguments that a kernel's printf, assert and malloc go through.
// One that the kernel cannot use is nil.
type Services struct {
	Hostcall, Heap, PrintBuffer *codeobject.Arg
	// Formats comes with PrintBuffer.
	Formats *hostcall.Formats
}

// Services returns what a kernel that has passed Check may ask of the host, or nil if nothing.
// In doubt it says that the kernel does: a call that was inlined leaves little trace.
func (c Checker) Services(k *codeobject.Kernel) *Services {
	var s Services
	if c.host.interrupts || !declaresAll(k) {
		s.Hostcall = argOf(k, codeobject.HiddenHostcallBuffer)
	}
	if s.Hostcall != nil {
		s.Heap = argOf(k, codeobject.HiddenHeapV1)
	}
	// Every kernel with hidden arguments has this one, if one in its code object prints.
	if buffer := argOf(k, codeobject.HiddenPrintfBuffer); buffer != nil && c.host.formats != nil {
		s.PrintBuffer, s.Formats = buffer, c.host.formats
	}
	if s == (Services{}) {
		return nil
	}
	return new(s)
}

// hostUse is what a whole code object tells of its kernels' requests to the host.
type hostUse struct {
	// interrupts is set if the code may have a hostcall. It is found only where the arguments leave that open.
	interrupts bool
	// formats is nil if there are none, or if formatsErr says that they are damaged.
	formats    *hostcall.Formats
	formatsErr error
}

func findHostUse(object *codeobject.Object, functions []codeobject.Function) *hostUse {
	h := new(hostUse)
	if len(object.PrintfFormats) > 0 {
		h.formats, h.formatsErr = hostcall.ParseFormats(object.PrintfFormats)
	}
	if slices.ContainsFunc(object.Kernels, func(k codeobject.Kernel) bool { return declaresAll(&k) }) {
		h.interrupts = object.Stripped || slices.ContainsFunc(functions, sendsInterrupt)
	}
	return h
}

// sendsInterrupt looks for the s_sendmsg with which every hostcall rings its doorbell.
func sendsInterrupt(f codeobject.Function) bool {
	const beforeGFX11, fromGFX11 = 0xbf900001, 0xbfb60001
	for code := f.Code; len(code) >= 4; code = code[4:] {
		if word := binary.LittleEndian.Uint32(code); word == beforeGFX11 || word == fromGFX11 {
			return true
		}
	}
	return false
}

func (h *hostUse) check(k *codeobject.Kernel) error {
	if declares(k, codeobject.HiddenPrintfBuffer) {
		return h.formatsErr
	}
	return nil
}

func argOf(k *codeobject.Kernel, kind codeobject.ArgKind) *codeobject.Arg {
	if i := slices.IndexFunc(k.Args, func(arg codeobject.Arg) bool { return arg.Kind == kind }); i >= 0 {
		return &k.Args[i]
	}
	return nil
}
