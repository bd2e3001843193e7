package device

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/alloc"
)

// ImportParams adjusts an import.
type ImportParams struct {
	// Flags may hold [hal.Uncached] and [hal.IOMemory], for host memory.
	Flags hal.MemoryFlags
	// Name appears in errors, fault reports and leak reports.
	Name string
	// Released is called once, on a goroutine of its own, when the buffer is
	// closed, its last use has ended and the memory has been let go of. It is
	// not called if the import fails.
	Released func()
}

// Import returns a buffer over memory from elsewhere, without copying it or
// taking it over. Its owner keeps a pointer's memory valid until Released is
// called. A descriptor's File may be closed at once.
//
//   - [export.HostPointer] pins from.Host, which may be any Go slice or writable
//     mapping. A range within one that is already imported shares that; any
//     other overlap is refused.
//   - [export.DevicePointer] adopts memory that other code in this process, such
//     as HIP, has on one of the device's GPUs.
//   - [export.DMABuf] maps a dma-buf.
//   - [export.IPC] opens another process's export. Opening one allocation again
//     gives the same memory, which stays mapped until every import is closed.
func (d *Device) Import(ctx context.Context, from export.Descriptor, params ImportParams) (*buffer.Buffer, error) {
	m, err := d.importMemory(ctx, from, params)
	if err != nil {
		return nil, fmt.Errorf("import %v: %w", from.Type, err)
	}
	if from.Type == export.DevicePointer {
		m.Reveal()
	}
	d.logCall("import", m.String())
	return owner(&m.Memory), nil
}

func (d *Device) importMemory(ctx context.Context, from export.Descriptor, params ImportParams) (*alloc.Import, error) {
	if err := d.usable(ctx); err != nil {
		return nil, err
	}
	m, err := d.allocator.StartImport(params.Name)
	if err != nil {
		return nil, err
	}
	m.Whole.ReadOnly = from.ReadOnly
	return m, m.Finish(attach(ctx, m, from, params.Flags), params.Released)
}

func attach(ctx context.Context, m *alloc.Import, from export.Descriptor, flags hal.MemoryFlags) error {
	if err := from.Type.Check(hal.DeviceInfo{}, buffer.Params{}); errors.Is(err, hal.ErrHandleType) {
		return err
	}
	if from.Offset != 0 && (from.Type == export.HostPointer || from.Type == export.DevicePointer) {
		return fmt.Errorf("%w: a pointer takes no Offset, and has %d; point at the first byte", hal.ErrInvalidArgument, from.Offset)
	}
	if from.Type == export.HostPointer {
		if len(from.Host) == 0 {
			return fmt.Errorf("%w: the descriptor's Host is empty", hal.ErrInvalidArgument)
		}
		return m.Pin(ctx, from.Host, flags)
	}
	switch {
	case flags != 0:
		return fmt.Errorf("%w: %#x; only host memory takes any", hal.ErrFlags, uint32(flags))
	case from.Length <= 0:
		return fmt.Errorf("%w: a length of %d bytes", hal.ErrInvalidArgument, from.Length)
	case from.Type == export.DevicePointer:
		return m.Adopt(from.Address, from.Length)
	case from.Type == export.IPC:
		return m.OpenIPC(ctx, from.Token, from.Offset, from.Length)
	}
	// Control keeps the descriptor open meanwhile, and refuses a nil or closed file.
	var importErr error
	file, err := from.File.SyscallConn()
	if err == nil {
		err = file.Control(func(fd uintptr) { importErr = m.MapDMABuf(int(fd), from.Offset, from.Length) })
	}
	if err != nil {
		return fmt.Errorf("%w: the descriptor's File: %w", hal.ErrInvalidArgument, err)
	}
	return importErr
}
