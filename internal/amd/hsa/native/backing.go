//go:build linux

package native

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/amd/kfd"
)

// backing is device memory with no address of its own. Any number of reservations may map it,
// and the last to let go frees it.
type backing struct {
	// block holds the memory's place in the kernel's accounts.
	block *block

	mu   sync.Mutex // guards the rest
	refs int
	// handles holds each render node's name for the memory. All mappings share it: a node gives
	// the same handle for every import of a buffer, and closing that once ends them all.
	handles map[*device]uint32
}

// newBacking returns memory of one GPU, with one reference.
func (p *process) newBacking(owner *device, size int64) (*backing, error) {
	block, _, err := p.register(&span{size: uint64(size)}, owner, deviceMemory, 0)
	if err != nil {
		return nil, err
	}
	return &backing{block: block, refs: 1, handles: map[*device]uint32{}}, nil
}

func (b *backing) size() int64 { return int64(b.block.size) }

// handleOn returns the handle by which d's render node maps b.
func (b *backing) handleOn(d *device) (handle uint32, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if handle, ok := b.handles[d]; ok {
		return handle, nil
	}
	fd, err := b.block.exportDMABuf()
	if err != nil {
		return 0, err
	}
	args := kfd.PrimeFDToHandleArgs{FD: int32(fd)}
	if err = kfd.Call(b.block.process.sys, d.render, &args); err == nil {
		b.handles[d] = args.Handle
	}
	return args.Handle, errors.Join(err, os.NewSyscallError("close", unix.Close(fd)))
}

func (b *backing) retain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refs++
}

func (b *backing) release() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refs--; b.refs > 0 {
		return nil
	}
	var errs []error
	for d, handle := range b.handles {
		_, err := undo(b.block.process.sys, d.render, &kfd.GEMCloseArgs{Handle: handle})
		errs = append(errs, err)
	}
	return errors.Join(append(errs, b.block.free())...)
}
