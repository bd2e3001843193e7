package codeobject

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
)

const (
	maxKernels    = 1 << 18
	maxKernelArgs = 1 << 16
	maxFormats    = 1 << 20
)

// metadata is what all of a code object's metadata notes say.
type metadata struct {
	target  string // amdhsa.target, if there is one
	kernels []Kernel
	printf  []string
}

// metadataDecoder gathers it.
type metadataDecoder struct {
	decoder
	metadata
	args []Arg // scratch, so that each kernel's arguments are allocated once
}

// decodeMetadata reads the notes' documents.
// It passes over unknown keys and the metadata's version, which HIP does not insist on either.
func decodeMetadata(documents [][]byte) (metadata, error) {
	d := metadataDecoder{decoder: decoder{words: make(map[string]string)}}
	for _, document := range documents {
		d.rest = document
		d.fields(d.documentField)
	}
	if errors.Is(d.err, hal.ErrOutOfRange) {
		return metadata{}, fmt.Errorf("metadata: %w", d.err)
	}
	if d.err != nil {
		return metadata{}, input.Damaged("metadata: %w", d.err)
	}
	return d.metadata, nil
}

func (d *metadataDecoder) documentField(key []byte) {
	switch string(key) {
	case "amdhsa.kernels":
		d.elements(d.kernel)
	case "amdhsa.printf":
		d.formats()
	case "amdhsa.target":
		d.target = optional(&d.decoder, d.string)
	default:
		d.skip()
	}
}

func (d *metadataDecoder) formats() {
	if !d.atArray() {
		d.skip()
		return
	}
	d.elements(func() {
		d.printf = append(d.printf, optional(&d.decoder, d.string))
		d.fail(input.Limit("the number of printf formats", uint64(len(d.printf)), maxFormats))
	})
}

func (d *metadataDecoder) kernel() {
	k := Kernel{Kind: KernelNormal}
	d.fields(func(key []byte) {
		if number := k.numberField(key); number != nil {
			*number = d.uint32()
			return
		}
		if count := k.registerField(key); count != nil {
			*count = optional(&d.decoder, d.uint32)
			return
		}
		switch string(key) {
		case ".name":
			k.Name = optional(&d.decoder, d.string)
		case ".symbol":
			k.Symbol = optional(&d.decoder, d.string)
		case ".kind":
			// As in HIP, any other kind is a normal kernel.
			if kind := KernelKind(optional(&d.decoder, d.word)); kind == KernelInit || kind == KernelFini {
				k.Kind = kind
			}
		case ".args":
			k.Args = d.argList()
		case ".reqd_workgroup_size":
			k.RequiredWorkgroupSize = optional(&d.decoder, d.triple)
		case ".cluster_dims":
			k.ClusterSize = d.triple()
		case ".uses_dynamic_stack":
			k.DynamicStack = d.bool()
		default:
			d.skip()
		}
	})
	if k.Name == "" && k.Symbol == "" {
		d.fail(fmt.Errorf("kernel %d has neither .name nor .symbol", len(d.kernels)))
	}
	d.kernels = append(d.kernels, k)
	d.fail(input.Limit("the number of kernels", uint64(len(d.kernels)), maxKernels))
}

// numberField returns the field for a number that a launch depends on, or nil.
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
	default:
		return nil
	}
}

// registerField returns the field for a count of registers, or nil.
func (k *Kernel) registerField(key []byte) *uint32 {
	switch string(key) {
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

// argList reads a kernel's arguments. A key with nothing after it, which YAML allows, lists none.
func (d *metadataDecoder) argList() []Arg {
	if !d.atArray() {
		d.skip()
		return nil
	}
	d.args = d.args[:0]
	d.elements(d.arg)
	return append([]Arg(nil), d.args...)
}

// arg reads one argument. As in HIP, a number that is left out is zero.
func (d *metadataDecoder) arg() {
	var a Arg
	d.fields(func(key []byte) {
		switch string(key) {
		case ".name":
			a.Name = optional(&d.decoder, d.string)
		case ".type_name":
			a.TypeName = optional(&d.decoder, d.word)
		case ".value_kind":
			a.Kind = ArgKind(d.word())
		case ".offset":
			a.Offset = d.uint32()
		case ".size":
			a.Size = d.uint32()
		case ".address_space":
			a.AddressSpace = optional(&d.decoder, d.word)
		case ".pointee_align":
			a.PointeeAlign = d.uint32()
		case ".access":
			a.Access = Access(optional(&d.decoder, d.word))
		case ".actual_access":
			a.ActualAccess = Access(optional(&d.decoder, d.word))
		case ".is_const":
			a.Const = optional(&d.decoder, d.bool)
		case ".is_restrict":
			a.Restrict = optional(&d.decoder, d.bool)
		default:
			d.skip()
		}
	})
	d.args = append(d.args, a)
	d.fail(input.Limit("the number of a kernel's arguments", uint64(len(d.args)), maxKernelArgs))
}
