// Sweep calls all of the API with nil, zero, extreme and sound arguments, and fails if a call panics or hangs.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"strings"
	"time"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

// entry is a function, or a method with its receiver as the first parameter.
type entry struct {
	name string
	call reflect.Value
}

// The kinds of argument.
const (
	nilOrZero = iota
	pointsToZero
	sound
	extreme
	kinds
)

func main() {
	const mixtures = 24
	random, calls, failed := rand.New(rand.NewPCG(1, 0)), 0, false
	for _, e := range api {
		// First all arguments are of one kind, and then they are mixed.
		for round := range kinds + mixtures {
			kind := func() int { return random.IntN(kinds) }
			if round < kinds {
				kind = func() int { return round }
			}
			calls++
			if problem := try(e, kind, random); problem != "" {
				fmt.Printf("%s: %s\n", e.name, problem)
				failed = true
				break
			}
		}
	}
	fmt.Printf("%d calls of %d functions and methods\n", calls, len(api))
	if failed {
		os.Exit(1)
	}
}

// try makes one call, and says what went wrong, if anything did.
func try(e entry, kind func() int, random *rand.Rand) string {
	w := newWorld(random)
	defer w.device.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Millisecond)
	defer cancel()
	signature := e.call.Type()
	args := make([]reflect.Value, signature.NumIn())
	for i := range args {
		if args[i] = reflect.ValueOf(ctx); signature.In(i) != reflect.TypeFor[context.Context]() {
			args[i] = w.argument(signature.In(i), kind())
		}
	}
	problem := make(chan string, 1)
	go func() {
		defer func() {
			if value := recover(); value != nil {
				problem <- fmt.Sprintf("panic: %v, at %s", value, site())
			}
		}()
		if signature.IsVariadic() {
			e.call.CallSlice(args)
		} else {
			e.call.Call(args)
		}
		problem <- ""
	}()
	select {
	case p := <-problem:
		return p
	case <-time.After(time.Minute):
		return "it hangs"
	}
}

// site returns the innermost line of the module on a panicking stack.
func site() string {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		if frame, more := frames.Next(); strings.Contains(frame.Function, "/gohal/") || !more {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}

// world is a device with one sound object of each type.
type world struct {
	device  *device.Device
	objects map[reflect.Type]reflect.Value
	random  *rand.Rand
}

func keep[T any](w *world) func(T, error) T {
	return func(object T, err error) T {
		if err != nil {
			log.Fatal(err)
		}
		w.objects[reflect.TypeFor[T]()] = reflect.ValueOf(object)
		return object
	}
}

func newWorld(random *rand.Rand) *world {
	w, ctx := &world{objects: make(map[reflect.Type]reflect.Value), random: random}, context.Background()
	d := keep[*device.Device](w)(device.Open(ctx, "local"))
	w.device = d
	keep[*device.Queue](w)(d.NewQueue())
	keep[command.Encoder](w)(keep[*device.Stream](w)(d.NewStream()), nil)
	b := keep[*buffer.Buffer](w)(d.Allocate(ctx, 16, buffer.Params{Type: hal.HostPinned}))
	keep[*buffer.Mapping](w)(b.Map())
	keep[*buffer.Tensor](w)(d.AllocateTensor(ctx, hal.Float32, 2, 2))
	source := keep[executable.Source](w)(executable.Go(local.Kernel("k", func(*hal.Workgroup) {})), nil)
	keep[*executable.Function](w)(keep[*executable.Executable](w)(d.Load(ctx, source)).Function("k"))
	keep[*command.Recorder](w)(d.NewRecorder(command.Options{}))
	keep[*command.List](w)(d.Record(command.Options{}, func(*command.Recorder) error { return nil }))
	keep[command.Grid](w)(command.Groups(1).Size(1), nil)
	keep[semaphore.Point](w)(keep[*semaphore.Semaphore](w)(semaphore.New(0), nil).At(1), nil)
	return w
}

func (w *world) argument(t reflect.Type, kind int) reflect.Value {
	value := reflect.New(t).Elem()
	object, exists := w.objects[t]
	switch {
	case kind == nilOrZero:
	case kind >= sound && exists:
		value.Set(object)
	case t.Kind() == reflect.Pointer:
		value.Set(reflect.New(t.Elem()))
	case t.Kind() == reflect.Slice:
		value.Set(reflect.Append(value, w.argument(t.Elem(), kind-1)))
	case kind == pointsToZero:
	case value.CanInt() && kind == extreme:
		value.SetInt([]int64{-1, math.MinInt64, math.MaxInt64}[w.random.IntN(3)])
	case value.CanUint() && kind == extreme:
		value.SetUint(math.MaxUint64)
	case value.CanInt():
		value.SetInt(4)
	case value.CanUint():
		value.SetUint(1)
	}
	return value
}
