package amdgpu

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// managedVariable is the one copy of a __managed__ variable, in pinned host
// memory that its module owns. It implements [hal.ManagedVariable].
type managedVariable struct {
	variable
	bytes []byte
}

func (v managedVariable) Bytes() []byte { return v.bytes }
func (managedVariable) Managed()        {}

// placeManaged does for the module's __managed__ variables what HIP does: it
// gives each its memory and initial value, and points every GPU's code at it.
func (m *module) placeManaged(ctx context.Context) error {
	variables := m.info.ManagedVariables()
	if len(variables) == 0 {
		return nil
	}
	if err := m.allocateManaged(variables); err != nil {
		return fmt.Errorf("allocating the managed variables: %w", err)
	}
	for gpu := range m.loaded {
		commands, err := m.managedSetup(gpu, variables)
		for some := range slices.Chunk(commands, hal.MaxCommands) {
			if err == nil {
				err = m.device.runAlone(ctx, gpu, some...)
			}
		}
		if err != nil {
			return fmt.Errorf("initializing the managed variables: %w", err)
		}
	}
	return nil
}

func (m *module) allocateManaged(variables []codeobject.ManagedVariable) (err error) {
	var size uint64
	for _, v := range variables {
		size += v.Align + v.Initial.Size
	}
	d := m.device
	if m.pinned, err = d.allocate(hsa.Request{Pool: hsa.FineHost, GPU: d.all[0], Size: int64(size)}, d.all); err != nil {
		return err
	}
	m.managed = make(map[string]managedVariable, len(variables))
	base := m.pinned.Address()
	next := base
	for _, v := range variables {
		start := (next + v.Align - 1) &^ (v.Align - 1)
		next = start + v.Initial.Size
		m.managed[v.Pointer.Name] = managedVariable{variable{start, int64(v.Initial.Size)}, m.pinned.Bytes()[start-base : next-base]}
		clearSparsely(m.pinned.Bytes()[start-base : next-base])
	}
	return nil
}

// clearSparsely writes only to the pages that are not zeros already, since a write may be
// what makes a page take memory.
func clearSparsely(data []byte) {
	var zeros [4096]byte
	for page := range slices.Chunk(data, len(zeros)) {
		if !bytes.Equal(page, zeros[:len(page)]) {
			clear(page)
		}
	}
}

// managedSetup returns the commands that set one GPU's pointers. The first GPU also copies
// the initial values. They come from its loaded image, since they may hold relocated addresses.
func (m *module) managedSetup(gpu int, variables []codeobject.ManagedVariable) ([]hal.Command, error) {
	var commands []hal.Command
	for _, v := range variables {
		pointer, pointerErr := m.variable(v.Pointer.Name, gpu)
		initial, initialErr := m.variable(v.Initial.Name, gpu)
		if err := errors.Join(pointerErr, initialErr); err != nil {
			return nil, err
		}
		managed := m.managed[v.Pointer.Name]
		address := binary.LittleEndian.AppendUint64(nil, managed.address)
		commands = append(commands, hal.Command{Op: hal.OpUpdate, Target: pointer.whole(), Data: address})
		if stored := int64(m.info.StoredSize(v.Initial)); gpu == 0 && stored > 0 {
			managed.size, initial.size = stored, stored
			commands = append(commands, hal.Command{Op: hal.OpCopy, Target: managed.whole(), Source: initial.whole()})
		}
	}
	return commands, nil
}

// ManagedVariables implements [hsa.Executable].
func (e *executable) ManagedVariables() []hal.Buffer {
	var variables []hal.Buffer
	for _, m := range e.modules.Values() {
		for _, v := range m.managed {
			variables = append(variables, v)
		}
	}
	return variables
}
