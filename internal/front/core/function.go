package core

import "github.com/gohal/gohal/hal"

// Function is a kernel of an executable.
type Function struct {
	Executable *Executable
	HAL        hal.Function
	// Contract is nil if the driver knows all that a launch needs.
	Contract *Contract
	// Typed is nil unless the driver checks the kinds of numbers.
	Typed   hal.TypedFunction
	Plan    Plan
	Kernels Kernels
	Info    hal.FunctionInfo
}

// Kernels names what some work runs, for the report after a fault.
type Kernels struct {
	Names     []string
	LastBatch LastBatch
}

// Plan is what checking and packing a launch needs of its kernel and device, worked out once.
type Plan struct {
	// Fields has an entry for each parameter.
	Fields []Field
	// HasPadding is set unless the fields are known to fill the argument block.
	HasPadding bool
	// HasRestrict is set if a parameter must not alias another.
	HasRestrict bool
	// IsPlain is set if arguments that each fit their field need no check together: there is no
	// restrict parameter, no contract, no check of types and no barrier across the grid. A launch
	// may then add MaxSharedBytes to the kernel's own.
	IsPlain        bool
	MaxSharedBytes uint32
	// Dimensions is the least that a launch with the kernel's own workgroup size has.
	Dimensions uint8
	// MaxGroupItems is the most work-items in a workgroup.
	MaxGroupItems uint32
	Axes          [3]Axis
}

// Field is a parameter's place in the argument block, and what it takes.
type Field struct {
	Offset uint32
	// WordBytes is the size of the value that it takes, if that is 4 or 8.
	WordBytes    uint8
	TakesAddress bool
	// ReadOnly and Restrict are as in [hal.Param].
	ReadOnly, Restrict bool
}

// Axis bounds a launch along one axis.
type Axis struct {
	MinSize, MaxSize, MaxGroups uint32
	MaxItems                    uint64
}

// NewFunction returns a kernel of e that info describes. The contract may be nil.
func NewFunction(e *Executable, kernel hal.Function, info hal.FunctionInfo, contract *Contract) *Function {
	f := &Function{Executable: e, HAL: kernel, Contract: contract, Info: info}
	f.Kernels.Names = []string{info.Name}
	f.Plan.planFields(&info)
	limits := &e.device.Info.Limits
	f.Plan.planLaunch(&info, limits)
	f.Typed, _ = hal.Extension[hal.TypedFunction](kernel)
	if contract == nil && f.Typed == nil && !f.Plan.HasRestrict && !info.Cooperative && info.SharedBytes <= limits.SharedBytes {
		f.Plan.IsPlain, f.Plan.MaxSharedBytes = true, limits.SharedBytes-info.SharedBytes
	}
	return f
}

// MaxCooperativeGroups is [hal.CooperativeFunction.MaxCooperativeGroups], if the device has that.
func (f *Function) MaxCooperativeGroups(groupItems, sharedBytes uint32) (int, error) {
	if err := f.Executable.device.Info.Require(hal.CapCooperative); err != nil {
		return 0, err
	}
	driver, ok := hal.Extension[hal.CooperativeFunction](f.HAL)
	if !ok {
		return 0, Unimplemented(hal.CapCooperative)
	}
	return driver.MaxCooperativeGroups(groupItems, sharedBytes)
}

// ContractSharedBytes returns the part of Info.SharedBytes of which the driver learns only from a launch.
func (f *Function) ContractSharedBytes() uint32 {
	if f.Contract == nil {
		return 0
	}
	return f.Contract.SharedBytes
}

func (p *Plan) planFields(f *hal.FunctionInfo) {
	const pointerBytes = 8
	p.Fields = make([]Field, len(f.Params))
	var end uint32
	for i := range f.Params {
		param, field := &f.Params[i], &p.Fields[i]
		field.Offset, field.ReadOnly, field.Restrict = param.Offset, param.ReadOnly, param.Restrict
		if (param.Kind == hal.ParamValue || param.Kind == hal.ParamUntyped) && (param.Size == 4 || param.Size == 8) {
			field.WordBytes = uint8(param.Size)
		}
		field.TakesAddress = (param.Kind == hal.ParamBuffer || param.Kind == hal.ParamUntyped) && param.Size == pointerBytes
		p.HasRestrict = p.HasRestrict || param.Restrict
		p.HasPadding, end = p.HasPadding || param.Offset != end, param.Offset+param.Size
	}
	p.HasPadding = p.HasPadding || end != f.ArgumentBytes
}

func (p *Plan) planLaunch(f *hal.FunctionInfo, limits *hal.Limits) {
	p.MaxGroupItems = limits.GroupItems
	if f.MaxGroupItems != 0 {
		p.MaxGroupItems = min(p.MaxGroupItems, f.MaxGroupItems)
	}
	for i, size := range f.GroupSize {
		axis := &p.Axes[i]
		*axis = Axis{MinSize: 1, MaxSize: limits.GroupSize[i], MaxGroups: limits.Groups[i], MaxItems: limits.GridItems[i]}
		if f.GroupSize[0] == 0 {
			continue
		}
		axis.MinSize, axis.MaxSize = max(1, size), min(axis.MaxSize, size)
		if size != 1 {
			p.Dimensions = uint8(i + 1)
		}
	}
}
