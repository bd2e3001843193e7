package executable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/lazy"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/seal"
	"github.com/gohal/gohal/internal/triton"
)

// Triton is the kernels that Triton compiled into files, such as an [embed.FS], or
// [os.DirFS] of a folder or of Triton's cache. Each is a NAME.json with NAME.hsaco
// or NAME.cubin beside it. Paths, if any, limit the search to those folders and
// JSON files. A device takes the kernels for its chip, and reads each one's code
// when it is first asked for.
//
// A function knows its workgroup size, its shared memory and its scratch memory,
// and whether it is launched cooperatively, so a dispatch gives only the grid and the
// kernel's own arguments. If NAME.ttir is there too, the arguments are checked against
// their types, and against the divisibility and pointer ranges that the compiler assumed.
//
// A function goes by its kernel's name. Variants of one kernel go by their paths,
// without the extension, or by any trailing part of those that tells them apart:
// "gfx942/wide/softmax.json" is "wide/softmax".
func Triton(files fs.FS, paths ...string) Source {
	t := &tritonSource{files: files, paths: slices.Clone(paths)}
	if len(paths) == 0 {
		t.paths = []string{"."}
	}
	s := newSource(func() (hal.Source, io.Closer, error) {
		if files == nil {
			return hal.Source{}, nil, fmt.Errorf("%w: the file system of Triton's kernels is nil", hal.ErrInvalidArgument)
		}
		return hal.Source{Name: "Triton kernels"}, nil, nil
	})
	seal.Open(&s).Loader = t
	return s
}

type tritonSource struct {
	files fs.FS
	paths []string
}

// Load implements [core.Loader].
func (t *tritonSource) Load(ctx context.Context, d *core.Device) (hal.Executable, error) {
	kernels, err := triton.Find(ctx, t.files, t.paths)
	if err != nil {
		return nil, err
	}
	catalog, err := triton.ForGPU(kernels, d.Info.GPUs[0])
	if err != nil {
		return nil, err
	}
	return &tritonExecutable{device: d, catalog: catalog}, nil
}

// tritonExecutable joins the executables of a driver, one for each kernel in use.
// It implements [hal.LazyExecutable].
type tritonExecutable struct {
	device  *core.Device
	catalog *triton.Catalog
	loaded  lazy.Map[*triton.Kernel, *tritonFunction]
}

// tritonFunction is a driver's kernel, and what Triton's files add to it.
type tritonFunction struct {
	module   hal.Executable
	kernel   hal.Function
	info     hal.FunctionInfo
	contract core.Contract
}

func (f *tritonFunction) Info() hal.FunctionInfo { return f.info }

func (e *tritonExecutable) Names() ([]string, error) {
	names := make([]string, len(e.catalog.Kernels))
	for i, k := range e.catalog.Kernels {
		names[i] = e.catalog.Name(k)
	}
	return names, nil
}

func (e *tritonExecutable) Function(name string) (hal.Function, error) {
	return e.function(context.Background(), name)
}

func (e *tritonExecutable) LoadFunction(ctx context.Context, name string) error {
	_, err := e.function(ctx, name)
	return err
}

func (e *tritonExecutable) function(ctx context.Context, name string) (hal.Function, error) {
	k, err := e.catalog.Lookup(name)
	if err != nil {
		return nil, err
	}
	f, err := e.loaded.Get(ctx, k, func() (*tritonFunction, error) { return e.load(ctx, k) })
	if err != nil {
		return nil, fmt.Errorf("kernel %q: %w", name, err)
	}
	return f, nil
}

func (e *tritonExecutable) load(ctx context.Context, k *triton.Kernel) (*tritonFunction, error) {
	if k.Refusal != nil {
		return nil, k.Refusal
	}
	code, err := k.Code()
	if err != nil {
		return nil, err
	}
	f := new(tritonFunction)
	if f.module, err = e.device.HAL.Load(ctx, code); err != nil {
		return nil, fmt.Errorf("%q: %w", code.Name, err)
	}
	if f.kernel, err = f.module.Function(k.Symbol); err == nil {
		err = f.describe(k, e.device.Info.Limits)
	}
	if err != nil {
		return nil, errors.Join(err, f.module.Close())
	}
	f.info.Name = e.catalog.Name(k)
	return f, nil
}

// describe fills in the function as its callers see it, and its contract.
func (f *tritonFunction) describe(k *triton.Kernel, limits hal.Limits) error {
	code := f.kernel.Info()
	params, err := k.Params(&code)
	if err != nil {
		return err
	}
	shared := uint64(code.SharedBytes) + uint64(k.SharedBytes)
	if shared > uint64(limits.SharedBytes) {
		return tooMuchShared(shared, limits.SharedBytes)
	}
	f.info = code
	f.info.Cooperative = code.Cooperative || k.Cooperative
	f.info.GroupSize, f.info.SharedBytes = [3]uint32{k.GroupItems(), 1, 1}, uint32(shared)
	f.info.Params, f.info.ArgumentBytes = slices.Clone(code.Params[:len(params)]), 0
	f.contract = core.Contract{SharedBytes: k.SharedBytes, ArgumentBytes: code.ArgumentBytes, Assumptions: make([]core.Assumption, len(params))}
	for i, p := range params {
		param := &f.info.Params[i]
		f.info.ArgumentBytes = max(f.info.ArgumentBytes, param.Offset+param.Size)
		param.Name, param.Type, param.Element = cmp.Or(p.Name, param.Name), p.Type, p.Element
		// A cubin does not tell a pointer from a number of its size.
		if p.IsPointer {
			param.Kind = hal.ParamBuffer
		} else if p.Element != 0 {
			param.Kind = hal.ParamValue
		}
		f.contract.Assumptions[i].Divisor = p.Divisor
		if p.HasShortRange {
			f.contract.Assumptions[i].MaxBytes = math.MaxInt32
		}
	}
	for i, s := range k.Scratch {
		if s.BytesPerGroup > 0 {
			param := len(params) + i
			f.contract.Scratch = append(f.contract.Scratch, core.Scratch{Param: param, Offset: code.Params[param].Offset, BytesPerGroup: s.BytesPerGroup})
		}
	}
	return nil
}

func tooMuchShared(needed uint64, limit uint32) error {
	return fmt.Errorf("%w: it needs %d bytes of shared memory, and the chip has %d; compile it with smaller blocks or fewer stages",
		hal.ErrOutOfRange, needed, limit)
}

var errNoVariables = fmt.Errorf("%w: Triton's kernels have no variables", hal.ErrNotFound)

func (*tritonExecutable) Global(string, int) (hal.Buffer, error) { return nil, errNoVariables }

func (*tritonExecutable) LoadGlobal(context.Context, string) error { return errNoVariables }

func (e *tritonExecutable) Close() error {
	var errs []error
	for _, f := range e.loaded.Values() {
		errs = append(errs, f.module.Close())
	}
	return errors.Join(errs...)
}
