package codeobject

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/base/input"
)

const (
	maxKernels    = 1 << 18
	maxKernelArgs = 1 << 16

	metadataMajorVersion = 1
)

// metadataDecoder gathers the kernels of all of a code object's metadata notes.
type metadataDecoder struct {
	decoder
	kernels []Kernel
	args    []Arg // scratch, so that each kernel's arguments are allocated once
}

// decodeMetadata checks that the documents name the processor, and sets it if it is empty.
func decodeMetadata(documents [][]byte, processor *target.Processor) ([]Kernel, error) {
	d := metadataDecoder{decoder: decoder{words: make(map[string]string)}}
	for _, document := range documents {
		d.rest = document
		d.document(processor)
	}
	if errors.Is(d.err, hal.ErrOutOfRange) || errors.Is(d.err, hal.ErrUnsupported) {
		return nil, fmt.Errorf("metadata: %w", d.err)
	}
	if d.err != nil {
		return nil, input.Damaged("metadata: %w", d.err)
	}
	return d.kernels, nil
}

func (d *metadataDecoder) document(processor *target.Processor) {
	d.fields(func(key []byte) {
		switch string(key) {
		case "amdhsa.kernels":
			d.elements(d.kernel)
		case "amdhsa.version":
			var version [2]uint32
			if d.uint32s(version[:]); version[0] != metadataMajorVersion {
				d.fail(input.Unsupported("version %d.%d, and only %d.x is known", version[0], version[1], metadataMajorVersion))
			}
		case "amdhsa.target":
			// Features may differ, as the linker merges those of its inputs in the header alone.
			name := d.string()
			id, err := target.Parse(name)
			if *processor == "" && !id.Processor.Chip().Listed() {
				*processor = id.Processor
			}
			if err != nil || id.Processor != *processor {
				d.fail(fmt.Errorf("%.100q, but the ELF header says %s", name, cmp.Or(*processor, "an unknown processor")))
			}
		default:
			d.skip()
		}
	})
}

func (d *metadataDecoder) kernel() {
	k := Kernel{Kind: KernelNormal}
	d.fields(func(key []byte) {
		if number := k.numberField(key); number != nil {
			*number = d.uint32()
			return
		}
		switch string(key) {
		case ".name":
			k.Name = d.string()
		case ".symbol":
			k.Symbol = d.string()
		case ".kind":
			k.Kind = KernelKind(d.word())
		case ".args":
			d.args = d.args[:0]
			d.elements(d.arg)
			k.Args = append([]Arg(nil), d.args...)
		case ".reqd_workgroup_size":
			d.uint32s(k.RequiredWorkgroupSize[:])
		case ".uses_dynamic_stack":
			k.DynamicStack = d.bool()
		default:
			d.skip()
		}
	})
	if k.Name == "" || k.Symbol == "" {
		d.fail(fmt.Errorf("kernel %d lacks .name or .symbol", len(d.kernels)))
	}
	d.kernels = append(d.kernels, k)
	d.fail(input.Limit("the number of kernels", uint64(len(d.kernels)), maxKernels))
}

func (k *Kernel) numberField(key []byte) *uint32 {
	switch string(key) {
	case ".kernarg_segment_size":
		return &k.KernargSize
	case ".kernarg_segment_align":
		return &k.KernargAlign
	case ".group_segment_fixed_size":
		return &k.GroupSegmentSize
	case ".private_segment_fixed_size":
		return &k.PrivateSegmentSize
	case ".max_flat_workgroup_size":
		return &k.MaxWorkgroupSize
	case ".wavefront_size":
		return &k.WavefrontSize
	case ".sgpr_count":
		return &k.SGPRs
	case ".vgpr_count":
		return &k.VGPRs
	case ".agpr_count":
		return &k.AGPRs
	case ".sgpr_spill_count":
		return &k.SGPRSpills
	case ".vgpr_spill_count":
		return &k.VGPRSpills
	default:
		return nil
	}
}

func (d *metadataDecoder) arg() {
	var a Arg
	var placed, sized bool
	d.fields(func(key []byte) {
		switch string(key) {
		case ".name":
			a.Name = d.string()
		case ".type_name":
			a.TypeName = d.word()
		case ".value_kind":
			a.Kind = ArgKind(d.word())
		case ".offset":
			a.Offset, placed = d.uint32(), true
		case ".size":
			a.Size, sized = d.uint32(), true
		case ".address_space":
			a.AddressSpace = d.word()
		case ".pointee_align":
			a.PointeeAlign = d.uint32()
		case ".access":
			a.Access = Access(d.word())
		case ".actual_access":
			a.ActualAccess = Access(d.word())
		case ".is_const":
			a.Const = d.bool()
		case ".is_restrict":
			a.Restrict = d.bool()
		default:
			d.skip()
		}
	})
	if a.Kind == "" || !placed || !sized {
		d.fail(fmt.Errorf("argument %d lacks .value_kind, .offset or .size", len(d.args)))
	}
	d.args = append(d.args, a)
	d.fail(input.Limit("the number of a kernel's arguments", uint64(len(d.args)), maxKernelArgs))
}
