package survey

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
	"github.com/gohal/gohal/internal/iree/vm"
	"github.com/gohal/gohal/program/internal/halmodule"
)

// placeholder stands for any object of the type that it names.
type placeholder string

func (placeholder) Retain()            {}
func (placeholder) Release()           {}
func (p placeholder) TypeName() string { return string(p) }

const anyBuffer placeholder = "hal.buffer"

// view stands for a tensor.
type view struct {
	*Tensor
	isArgument bool
	// asked holds the axes whose extents the function has read, as it does only with dynamic ones.
	asked []int
}

func (*view) Retain()          {}
func (*view) Release()         {}
func (*view) TypeName() string { return "hal.buffer_view" }

// resultTypes holds what the imports of hal return. That of another module is a tensor.
var resultTypes = map[string]placeholder{
	"hal.allocator.allocate": anyBuffer, "hal.allocator.import": anyBuffer, "hal.buffer.subspan": anyBuffer,
	"hal.buffer_view.buffer": anyBuffer, "hal.device.queue.alloca": anyBuffer,
	"hal.allocator.select": "hal.device", "hal.devices.get": "hal.device", "hal.device.allocator": "hal.allocator",
	"hal.channel.create": "hal.channel", "hal.channel.split": "hal.channel",
	"hal.fence.create": "hal.fence", "hal.fence.join": "hal.fence",
	"hal.command_buffer.create": "hal.command_buffer", "hal.executable.create": "hal.executable", "hal.ex.file.from_memory": "hal.file",
}

// hostModules returns modules that have whatever a module imports.
func (s *surveyor) hostModules(module *bytecode.Module) (hosts []*vm.HostModule) {
	host := func(name string) *vm.HostModule {
		i := slices.IndexFunc(hosts, func(h *vm.HostModule) bool { return h.Name == name })
		if i < 0 {
			i, hosts = len(hosts), append(hosts, &vm.HostModule{Name: name, Version: math.MaxUint32})
		}
		return hosts[i]
	}
	for _, known := range halmodule.Modules {
		host(known.Name).Types = known.Types
	}
	for _, dependency := range module.Dependencies {
		host(dependency.Name)
	}
	for _, imported := range module.Imports {
		moduleName, name, _ := strings.Cut(imported.Name, ".")
		h, signature := host(moduleName), strings.TrimPrefix(imported.Signature.String(), "0")
		respond := s.observer(imported.Name + ":" + signature)
		if respond == nil {
			respond = func(c *vm.Call) error { return returnAnything(c, imported) }
		}
		h.Functions = append(h.Functions, vm.HostFunction{Name: name, Signature: signature, Call: func(c *vm.Call) error {
			if s.importCalls++; s.importCalls > maxImportCalls {
				return errTooLong
			}
			return respond(c)
		}})
	}
	return hosts
}

func returnAnything(c *vm.Call, imported bytecode.Import) error {
	for _, kind := range []vm.Kind(imported.Signature.Results) {
		switch result, known := resultTypes[imported.Name]; {
		case kind == vm.I32:
			c.ReturnI32(0)
		case kind == vm.I64:
			c.ReturnI64(0)
		case kind == vm.F32:
			c.ReturnF32(0)
		case kind == vm.F64:
			c.ReturnF64(0)
		case known:
			c.ReturnRef(result)
		default:
			c.ReturnRef(&view{Tensor: new(Tensor)})
		}
	}
	return nil
}

// observer returns the function for an import that tells something, or whose result matters.
func (s *surveyor) observer(nameAndSignature string) func(*vm.Call) error {
	switch nameAndSignature {
	case "hal.devices.count:v_i":
		return func(c *vm.Call) error { c.ReturnI32(halmodule.MaxDevices); return nil }
	case "hal.device.query.i64:rrr_iI":
		return func(c *vm.Call) error { c.ReturnI32(1); c.ReturnI64(1); return nil }
	case "hal.buffer.load:rIi_i":
		return func(c *vm.Call) error { c.ReturnI32(int32(s.useProbe())); return nil }
	case "hal.buffer_view.dim:ri_I":
		return s.dim
	case "hal.buffer_view.assert:rriiCID_v":
		return assertView
	case "hal.buffer_view.create:rIIiiCID_r":
		return createView
	case "io_parameters.load:rIrrrIiirrr_r":
		return s.load
	case "io_parameters.gather:rIrrrrrrr_v":
		return s.gather
	case "io_parameters.scatter:rIrrrrrrr_v":
		return s.scatter
	}
	return nil
}

func (s *surveyor) dim(c *vm.Call) error {
	if v, ok := c.Ref().(*view); ok {
		v.asked = append(v.asked, int(c.I32()))
	}
	c.ReturnI64(s.useProbe())
	return nil
}

// readTensor reads an element type, an encoding and a shape.
func readTensor(c *vm.Call) Tensor {
	element, _ := hal.ElementType(c.I32()), c.I32()
	shape := make([]int, c.Count())
	for axis := range shape {
		shape[axis] = max(int(c.I64()), Dynamic)
	}
	return Tensor{Type: element, Shape: shape}
}

func assertView(c *vm.Call) error {
	v, ok := c.Ref().(*view)
	if _, asserted := c.Ref(), readTensor(c); ok && v.isArgument {
		for axis := range asserted.Shape {
			if slices.Contains(v.asked, axis) {
				asserted.Shape[axis] = Dynamic
			}
		}
		v.merge(asserted)
	}
	return nil
}

func createView(c *vm.Call) error {
	_, _, _, tensor := c.Ref(), c.I64(), c.I64(), readTensor(c)
	c.ReturnRef(&view{Tensor: &tensor})
	return nil
}

// skipOrder skips a queue operation's device, affinity and fences.
func skipOrder(c *vm.Call) { _, _, _, _ = c.Ref(), c.I64(), c.Ref(), c.Ref() }

func (s *surveyor) load(c *vm.Call) error {
	skipOrder(c)
	scope, _, _, _ := c.Ref(), c.I64(), c.I32(), c.I32()
	count, err := s.noteWeights(scope, c.Ref(), c.Ref(), c.Ref())
	c.ReturnRef(vm.NewList(slices.Repeat([]vm.Ref{anyBuffer}, count)...))
	return err
}

func (s *surveyor) gather(c *vm.Call) error {
	skipOrder(c)
	scope, _ := c.Ref(), c.Ref()
	_, err := s.noteWeights(scope, c.Ref(), c.Ref(), c.Ref())
	return err
}

func (s *surveyor) scatter(c *vm.Call) error {
	skipOrder(c)
	_, scope := c.Ref(), c.Ref()
	_, err := s.noteWeights(scope, c.Ref(), c.Ref(), c.Ref())
	return err
}

// noteWeights returns the number of spans.
func (s *surveyor) noteWeights(scopeName, keyTable, keyData, spanTable vm.Ref) (count int, err error) {
	read := func(ref vm.Ref) []byte {
		b, ok := ref.(*vm.Buffer)
		if !ok {
			return nil
		}
		data, readErr := b.Bytes()
		err = errors.Join(err, readErr)
		return data
	}
	scope := string(read(scopeName))
	spans, parseErr := halmodule.ParseSpans(read(keyTable), read(keyData), read(spanTable))
	for _, span := range spans {
		weight := Weight{Scope: scope, Key: span.Key}
		i, seen := s.weightIndex[weight]
		if !seen {
			i, s.Weights = len(s.Weights), append(s.Weights, weight)
			s.weightIndex[weight] = i
		}
		s.Weights[i].Size = max(s.Weights[i].Size, span.Offset+span.Length)
	}
	return len(spans), errors.Join(err, parseErr)
}
