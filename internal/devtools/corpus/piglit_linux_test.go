package corpus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/devtools/piglit"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestPiglitSample(t *testing.T) {
	on(t, everywhere, func(r *rig) {
		// Each chip gets files of its own, and the same under each runtime, so that they are compiled once.
		sample := piglit.Options{Every: 36, First: 5 * slices.Index(native, platform{target: r.target})}
		if testenv.Race {
			sample.Every *= 2
		}
		assert.GreaterOrEqual(r, r.piglit(sample).Passed, 25)
	})
}

func TestPiglitWhole(t *testing.T) {
	testenv.RequireFull(t)
	on(t, native, func(r *rig) {
		s := r.piglit(piglit.Options{})
		assert.GreaterOrEqual(r, 100*s.Passed, 99*(s.Passed+s.Failed+s.Known), "%v", s)
	})
}

func TestPiglitVariants(t *testing.T) {
	testenv.RequireFull(t)
	for _, v := range []struct {
		name, target string
		options      piglit.Options
	}{
		{"O0", "gfx942", piglit.Options{Every: 12, First: 1, Flags: []string{"-O0"}}},
		{"O0", "gfx1100", piglit.Options{Every: 12, First: 2, Flags: []string{"-O0"}}},
		{"wave64", "gfx1100", piglit.Options{Every: 8, First: 3, Flags: []string{"-mwavefrontsize64"}}},
		{"O0", "gfx1030", piglit.Options{Every: 24, First: 4, Flags: []string{"-O0"}}},
		{"O0", "gfx1201", piglit.Options{Every: 24, First: 5, Flags: []string{"-O0"}}},
		{"wave64", "gfx1030", piglit.Options{Every: 16, First: 6, Flags: []string{"-mwavefrontsize64"}}},
		{"wave64", "gfx1201", piglit.Options{Every: 16, First: 7, Flags: []string{"-mwavefrontsize64"}}},
	} {
		t.Run(v.target+"-"+v.name, func(t *testing.T) {
			assert.Positive(t, open(t, platform{target: v.target}, "").piglit(v.options).Passed)
		})
	}
}

func (r *rig) piglit(options piglit.Options) piglit.Summary {
	r.Helper()
	return piglit.Run(r.T, runner{r.dev}, r.piglitOptions(options))
}

// piglitOptions completes the options for the platform's chip and compiler.
func (p platform) piglitOptions(options piglit.Options) piglit.Options {
	options.Target, options.Parallel = p.target, true
	options.Known = knownFailures(p.target, slices.Contains(options.Flags, "-O0"))
	options.KnownMayPass = testenv.Newest()
	if usesClang22(p.target) {
		// Some of piglit's sources mix pointer types, which is an error from that release on.
		options.Flags = append(options.Flags, "-Wno-incompatible-pointer-types")
	}
	return options
}

// usesClang22 reports whether the target's compiler is clang 22 or later.
func usesClang22(target string) bool { return testenv.Newest() || chip.ByName(target).LLVM >= 22 }

// knownFailures lists the cases that fail through a fault of the test itself.
func knownFailures(target string, unoptimised bool) map[string]string {
	const (
		calleeSaved = "the test expects a callee to save v32 or s40, which LLVM's calling convention no longer demands"
		pastTheEnd  = "three halves are stored as four, past the end of the test's array, so LLVM deletes the store"
		padding     = "three halves are stored as four, and the test expects the undefined fourth to be zero"
		race        = "all work-items write one local variable, and only inlining hides the race"
	)
	known := make(map[string]string)
	storeHalf3 := func(element, space, form, cause string) {
		known[fmt.Sprintf("vstorea_half-%s-%s/vector_storea_half_%[2]s_%[3]s%[1]s3", element, space, form)] = cause
	}
	racesOnLocal := func(builtin string, widths ...int) {
		for _, width := range widths {
			known[fmt.Sprintf("builtin-float-%s-1.0.generated/%[1]s_local_float%d", builtin, width)] = race
		}
	}
	if unoptimised || testenv.Newest() { // of the files in the samples
		racesOnLocal("modf", 1, 2, 4, 8, 16)
		racesOnLocal("sincos", 1, 2, 4, 8, 16)
	}
	if unoptimised {
		if target == "gfx1100" {
			storeHalf3("float", "private", "offset_", padding)
		}
		return known
	}
	known["call-clobbers-amdgcn/Conditional_call"] = calleeSaved
	known["call-clobbers-amdgcn/Conditional_call_partial_dispatch"] = calleeSaved
	for _, element := range []string{"float", "double"} {
		storeHalf3(element, "private", "", pastTheEnd)
		storeHalf3(element, "private", "offset_", pastTheEnd)
	}
	if target == "gfx1030" || target == "gfx1100" {
		storeHalf3("float", "global", "offset_", padding)
		storeHalf3("float", "local", "offset_", padding)
	}
	if usesClang22(target) {
		known["call-clobbers-amdgcn/callee_saved_sgpr"] = calleeSaved
		racesOnLocal("remquo", 8, 16)
		racesOnLocal("sincos", 8, 16)
		for _, space := range []string{"global", "local"} {
			for _, element := range []string{"float", "double"} {
				storeHalf3(element, space, "offset_", padding)
				if testenv.Newest() { // Which of these fail changes with the release.
					storeHalf3(element, space, "", padding)
				}
			}
		}
	}
	return known
}

// runner runs piglit's tests through the public API.
type runner struct{ dev *device.Device }

func (r runner) Load(ctx context.Context, object []byte) (piglit.Program, error) {
	exe, err := r.dev.Load(ctx, executable.Bytes(object))
	if err != nil {
		return nil, err
	}
	return program{r.dev, exe}, nil
}

type program struct {
	dev *device.Device
	*executable.Executable
}

func (p program) Run(ctx context.Context, launch piglit.Launch) (err error) {
	kernel, err := p.Function(launch.Kernel)
	if err != nil {
		return err
	}
	stream, err := p.dev.NewStream()
	if err != nil {
		return err
	}
	buffers := make(map[int]*buffer.Buffer)
	defer func() {
		for _, b := range buffers {
			err = errors.Join(err, b.Close())
		}
		err = errors.Join(err, stream.Close())
	}()

	args := make([]command.Arg, len(launch.Args))
	for i, arg := range launch.Args {
		switch arg.Kind {
		case piglit.Value:
			args[i] = command.Bytes(arg.Data)
		case piglit.Local:
			args[i] = command.Shared(arg.Size)
		case piglit.Null:
			args[i] = command.Null()
		case piglit.Buffer:
			b, err := device.Upload(ctx, p.dev, arg.Data)
			if err != nil {
				return err
			}
			buffers[i], args[i] = b, command.Buffer(b)
		}
	}
	if err := stream.Dispatch(ctx, kernel, gridOf(launch), args...); err != nil {
		return err
	}
	for i, b := range buffers {
		if err := device.Read(ctx, stream, b, launch.Args[i].Data); err != nil {
			return err
		}
	}
	return stream.Sync(ctx)
}

func gridOf(launch piglit.Launch) command.Grid {
	var groups, size, offset []int
	for axis := range launch.Dimensions {
		groups = append(groups, int(launch.Groups()[axis]))
		size = append(size, int(launch.LocalSize[axis]))
		offset = append(offset, int(launch.Offset[axis]))
	}
	return command.Groups(groups...).Size(size...).Offset(offset...)
}
