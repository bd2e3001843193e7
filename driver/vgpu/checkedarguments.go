package vgpu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/debuginfo"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// typedFunction is a kernel whose file says which of its parameters are floats, and which are integers.
type typedFunction struct {
	hal.Function
	kernel hsa.Function
	params []debuginfo.Param
}

// withTypes returns f as a [hal.TypedFunction], if its file has any types to check.
func withTypes(f hal.Function) hal.Function {
	kernel, _ := hal.Extension[hsa.Function](f)
	params := kernel.DeclaredParams()
	if !slices.ContainsFunc(params, func(p debuginfo.Param) bool { return p.Class != debuginfo.Other }) {
		return f
	}
	return &typedFunction{Function: f, kernel: kernel, params: params}
}

func (f *typedFunction) Unwrap() hal.Function { return f.Function }

// Accepts implements [hal.TypedFunction].
func (f *typedFunction) Accepts(param int, isFloat bool) bool {
	class := f.params[param].Class
	return class == debuginfo.Other || isFloat == (class == debuginfo.Float)
}

// finding describes a wrong argument. Its site is where the kernel begins.
func (f *typedFunction) finding(param int) *hal.FaultError {
	p, name, given := f.params[param], f.Info().Name, "a float"
	if p.Class == debuginfo.Float {
		given = "an integer"
	}
	site := &hal.FaultSite{Kernel: name, Instruction: "(entry)"}
	if frames := f.kernel.Frames(0); len(frames) > 0 && frames[len(frames)-1].File != "" {
		site.Frames = frames[len(frames)-1:]
	}
	return &hal.FaultError{
		Kind: hal.FaultCheck, Check: hal.CheckArgument, Site: site,
		Detail: fmt.Sprintf("wrong type: argument %d (%s) of %s is given %s; convert it, or pass its bits with command.Bytes",
			param, strings.TrimSpace(p.Type+" "+p.Name), name, given),
	}
}

// refusal is a submission that had a wrong argument, in the command with that index.
type refusal struct {
	commands hal.CommandBuffer // or nil
	index    int
}

// checkTypes returns the finding on the first wrong argument of a submission. bindMu is held.
func (d *checkedDevice) checkTypes(s *hal.Submission) error {
	for i, c := range commandsOf(s) {
		if f, typed := hal.Extension[*typedFunction](c.Function); typed && c.Op == hal.OpDispatch && c.Mistyped != 0 {
			d.refused = cmp.Or(d.refused, &refusal{s.CommandBuffer, i})
			return f.finding(c.Mistyped - 1)
		}
	}
	return nil
}

// Suspects implements [hal.LocatingQueue]. The driver never sees a command that has a wrong argument.
func (q *checkedQueue) Suspects(commands hal.CommandBuffer) []int {
	q.device.bindMu.Lock()
	refused := q.device.refused
	q.device.bindMu.Unlock()
	switch {
	case refused == nil:
		driver, _ := hal.Extension[hal.LocatingQueue](q.Queue)
		return driver.Suspects(commands)
	case refused.commands == commands:
		return []int{refused.index}
	}
	return nil
}
