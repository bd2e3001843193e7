package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// executable is a CUDA module.
type executable struct {
	primary *primary
	module  uintptr
	// image must stay, since CUDA does not promise to have copied it.
	image image
}

// Load implements [hal.Device]. CUDA loads nothing while a kernel runs, and cannot be
// interrupted, so a goroutine of its own does it, and stays behind if ctx ends first.
func (p *primary) Load(ctx context.Context, src hal.Source) (hal.Executable, error) {
	img, err := readImage(src)
	if err != nil {
		return nil, err
	}
	type result struct {
		loaded hal.Executable
		err    error
	}
	done := make(chan result)
	go func() {
		loaded, err := p.loadBetweenKernels(ctx, img)
		select {
		case done <- result{loaded, err}:
		case <-ctx.Done():
			if err == nil {
				_ = loaded.Close() // Nobody is left to tell.
			}
		}
	}()
	select {
	case r := <-done:
		return r.loaded, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *primary) loadBetweenKernels(ctx context.Context, img image) (hal.Executable, error) {
	if err := p.awaitEarlierWork(ctx); err != nil {
		return nil, err
	}
	// A GPU that is never idle would keep these for good, and the load drains it anyway.
	p.releaseWhile(func() bool { return ctx.Err() == nil })
	if img.iree != nil {
		return p.loadIREE(img.iree)
	}
	e, err := p.load(img)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (p *primary) load(img image) (*executable, error) {
	if img.ptx != nil && strings.HasPrefix(img.ptx.target, "sm_") && !runsOn(img.ptx.target, p.architecture) {
		return nil, fmt.Errorf("%w: the PTX is for %s, and the GPU is %s", hal.ErrIncompatible, img.ptx.target, p.info.Target)
	}
	log := make([]byte, 2<<10)
	logAddress, unpin := ffi.Pin(log)
	defer unpin()
	options, values := []int32{jitErrorLog, jitErrorLogBytes}, []uintptr{logAddress, uintptr(len(log))}
	var module uintptr
	err := p.call(&p.api.moduleLoadDataEx, ffi.Ref(&module), ffi.Slice(img.code), ffi.Int(len(options)), ffi.Slice(options), ffi.Slice(values))
	switch complaint := strings.TrimSpace(untilZero(log)); {
	case err == nil:
		e := &executable{primary: p, module: module, image: img}
		if err := p.do(e.loadKernels); err != nil {
			return nil, errors.Join(err, e.Close())
		}
		return e, nil
	case complaint != "":
		return nil, fmt.Errorf("%w: %s", err, complaint)
	case errors.Is(err, hal.ErrIncompatible):
		return nil, fmt.Errorf("%w; the GPU is %s, under %v", err, p.info.Target, p.api.version)
	}
	return nil, err
}

// loadKernels does now what CUDA would do when a kernel is first asked for. Later work
// of every stream would then wait for the kernels that were running.
func (e *executable) loadKernels() error {
	handles, err := e.kernels()
	for _, handle := range handles {
		// Any other failure is that kernel's alone, and Function reports it.
		if err := e.primary.api.funcLoad.call(ffi.Int(handle)); errors.Is(err, hal.ErrOutOfMemory) {
			return err
		}
	}
	return err
}

// kernels returns the handles of all kernels. The context is current.
func (e *executable) kernels() ([]uintptr, error) {
	a := e.primary.api
	var count uint32
	if err := a.moduleGetFunctionCount.call(ffi.Ref(&count), ffi.Int(e.module)); err != nil || count == 0 {
		return nil, err
	}
	handles := make([]uintptr, count)
	if err := a.moduleEnumerateFunctions.call(ffi.Slice(handles), ffi.Int(count), ffi.Int(e.module)); err != nil {
		return nil, err
	}
	return handles, nil
}

// Names implements [hal.Executable]. A binary's kernels have no order, and are sorted.
func (e *executable) Names() (names []string, err error) {
	if e.image.ptx != nil {
		for _, kernel := range e.image.ptx.kernels {
			names = append(names, kernel.Name)
		}
		return names, nil
	}
	a := e.primary.api
	err = e.primary.do(func() error {
		handles, err := e.kernels()
		if err != nil {
			return err
		}
		for _, handle := range handles {
			var text uintptr
			if err := a.funcGetName.call(ffi.Ref(&text), ffi.Int(handle)); err != nil {
				return err
			}
			names = append(names, ffi.GoString(text))
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// function is a loaded kernel.
type function struct {
	primary *primary
	handle  uintptr
	info    hal.FunctionInfo
	// ownDynamicShared is the part of info.SharedBytes that each launch must ask for.
	ownDynamicShared uint32
}

// Info implements [hal.Function].
func (f *function) Info() hal.FunctionInfo { return f.info }

// Function implements [hal.Executable].
func (e *executable) Function(name string) (hal.Function, error) {
	f, err := e.function(name)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (e *executable) function(name string) (*function, error) {
	p := e.primary
	var handle uintptr
	if err := e.find("kernel", name, &p.api.moduleGetFunction, ffi.Ref(&handle)); err != nil {
		return nil, err
	}
	f := &function{primary: p, handle: handle, info: hal.FunctionInfo{Name: name, WavefrontSize: uint32(p.info.WavefrontSize)}}
	if err := p.do(func() error { return f.describe(p.gpu) }); err != nil {
		return nil, fmt.Errorf("kernel %q: %w", name, err)
	}
	if e.image.ptx != nil {
		e.image.ptx.annotate(&f.info)
	}
	return f, nil
}

// pointerBytes is the size of an address.
const pointerBytes = 8

func (f *function) describe(g *gpu) (err error) {
	a, info := g.api, &f.info
	attribute := func(which int) (value uint32) {
		err = cmp.Or(err, a.funcGetAttribute.call(ffi.Ref(&value), ffi.Int(which), ffi.Int(f.handle)))
		return value
	}
	info.MaxGroupItems, info.SharedBytes, info.PrivateBytes = attribute(kernelGroupItems), attribute(kernelSharedBytes), attribute(kernelPrivateBytes)
	info.VectorRegisters = attribute(kernelRegisters)
	// Without this, a launch may have only 48 KiB.
	err = cmp.Or(err, a.funcSetAttribute.call(ffi.Int(f.handle), ffi.Int(kernelDynamicSharedBytes), ffi.Int(g.limits.SharedBytes-info.SharedBytes)))
	for err == nil {
		var offset, size uint64
		err = a.funcGetParamInfo.call(ffi.Int(f.handle), ffi.Int(len(info.Params)), ffi.Ref(&offset), ffi.Ref(&size))
		if errors.Is(err, hal.ErrInvalidArgument) {
			return nil // That is how CUDA says that there are no more.
		}
		param := hal.Param{Kind: hal.ParamValue, Offset: uint32(offset), Size: uint32(size)}
		if size == pointerBytes {
			param.Kind = hal.ParamUntyped
		}
		info.Params, info.ArgumentBytes = append(info.Params, param), max(info.ArgumentBytes, uint32(offset+size))
	}
	return err
}

// Global implements [hal.Executable].
func (e *executable) Global(name string, _ int) (hal.Buffer, error) {
	var address uint64
	var size int64
	if err := e.find("variable", name, &e.primary.api.moduleGetGlobal, ffi.Ref(&address), ffi.Ref(&size)); err != nil {
		return nil, err
	}
	return &memory{address: address, size: size}, nil
}

// find looks up a name with a call that takes its results first.
func (e *executable) find(kind, name string, get *entry, results ...ffi.Arg) error {
	err := hal.ErrNotFound
	if name != "" && !strings.Contains(name, "\x00") {
		err = e.primary.call(get, append(results, ffi.Int(e.module), ffi.String(name))...)
	}
	if err != nil {
		return fmt.Errorf("%s %q: %w", kind, name, err)
	}
	return nil
}

// Close implements [hal.Executable].
func (e *executable) Close() error {
	return e.primary.releaseWhenIdle(func() error { return e.primary.api.moduleUnload.call(ffi.Int(e.module)) })
}
