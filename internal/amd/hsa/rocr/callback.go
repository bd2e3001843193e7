package rocr

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/ebitengine/purego"

	"github.com/gohal/gohal/internal/base/ffi"
)

// callback is a C function pointer that leads to any number of Go functions. A process can have
// only 2000 such pointers, and none is ever freed, so each is made once and calls are routed by
// the id that ROCr hands back as its last argument.
type callback struct {
	pointer func() uintptr
	lastID  atomic.Uintptr
	routes  sync.Map // by id, func(first uintptr), which gets the callback's first argument
}

var (
	// valueCallback has the form f(value, id), as iterators and system events do.
	valueCallback = newCallback(func(c *callback) uintptr {
		return purego.NewCallback(func(value, id uintptr) uintptr { return c.dispatch(id, value) })
	})
	// queueCallback has the form f(status, queue, id).
	queueCallback = newCallback(func(c *callback) uintptr {
		return purego.NewCallback(func(status, _, id uintptr) uintptr { return c.dispatch(id, status) })
	})
)

func newCallback(compile func(*callback) uintptr) *callback {
	c := new(callback)
	c.pointer = sync.OnceValue(func() uintptr { return compile(c) })
	return c
}

// route is a Go function that ROCr can call until it is removed.
type route struct {
	callback *callback
	id       uintptr
}

func (c *callback) add(f func(first uintptr)) route {
	id := c.lastID.Add(1)
	c.routes.Store(id, f)
	return route{c, id}
}

func (r route) function() ffi.Arg { return ffi.Int(r.callback.pointer()) }
func (r route) data() ffi.Arg     { return ffi.Int(r.id) }
func (r route) remove()           { r.callback.routes.Delete(r.id) }

// dispatch always reports success: ROCr aborts if the handler of a fault does not.
func (c *callback) dispatch(id, first uintptr) uintptr {
	if f, ok := c.routes.Load(id); ok {
		contain(func() { f.(func(uintptr))(first) })
	}
	return uintptr(statusSuccess)
}

// contain keeps a panic of f from unwinding into C, which would end the process.
func contain(f func()) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("a handler that ROCr called panicked", "cause", cause)
		}
	}()
	f()
}

// list returns the handles that an iterator function yields.
func list[T ~uint64](iterate entry, args ...ffi.Arg) ([]T, error) {
	var all []T
	r := valueCallback.add(func(value uintptr) { all = append(all, T(value)) })
	defer r.remove()
	err := iterate.do(append(args, r.function(), r.data())...)
	return all, err
}
