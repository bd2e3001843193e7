//go:build linux

package native

import (
	"embed"
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/kfd"
)

//go:generate go run ../../../devtools/kernelgen -targets gfx9-generic,gfx908,gfx90a,gfx942,gfx10-1-generic,gfx10-3-generic,gfx11-generic,gfx12-generic -o support/{target}.hsaco support/support.cl -mcode-object-version=6 -w

//go:embed support/*.hsaco
var supportCode embed.FS

// support is the runtime's own code on one GPU. It lies in host memory, as it is what fills VRAM,
// and stays for the life of the process, as the trap handler must.
type support struct {
	code *block
	// copy is the address of that kernel's descriptor.
	copy uint64
}

// readSupport returns the code for a chip. It uses so few instructions that the code for one chip
// of a line suits the others.
func readSupport(c *chip.Chip) (*codeobject.Object, error) {
	if c.Name == "" {
		v := c.Version
		return nil, fmt.Errorf("%w: %d.%d.%d is not the version of an AMD GPU", hal.ErrInvalidArgument, v.Major, v.Minor, v.Stepping)
	}
	image, err := supportCode.ReadFile("support/" + c.Baseline() + ".hsaco")
	if err != nil {
		return nil, &hal.UnsupportedError{Feature: "running kernels on " + c.Name, Need: needROCr}
	}
	return codeobject.Parse(image)
}

// supportOf returns d's support code, which it loads and makes the trap handler the first time.
func (p *process) supportOf(d *device) (*support, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d.support != nil {
		return d.support, nil
	}
	object, err := readSupport(&d.Chip)
	if err != nil {
		return nil, err
	}
	code, err := p.allocateFor(object.ImageSize+prefetchPadding, hostMemory, d)
	if err != nil {
		return nil, err
	}
	if err = object.Layout(code.bytes(), code.address()); err == nil {
		handler := code.address() + object.Kernel("trap_handler").EntryOffset
		err = kfd.Call(p.sys, p.fd, &kfd.SetTrapHandlerArgs{Code: handler, GPUID: d.DriverID})
	}
	if err != nil {
		return nil, errors.Join(exhausted(err), code.free())
	}
	d.support = &support{code: code, copy: code.address() + object.Kernel("copy").DescriptorOffset}
	return d.support, nil
}
