//go:build linux

package native

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/ipc"
	"github.com/gohal/gohal/internal/amd/kfd"
)

func (m *memory) ExportDMABuf() (fd int, offset int64, err error) {
	if !m.exportable {
		return -1, 0, fmt.Errorf("%w: the memory was not allocated to be shared", hal.ErrMemoryType)
	}
	fd, err = m.block.exportDMABuf()
	return fd, 0, err
}

func (m *memory) ExportIPC() ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.offer == nil {
		fd, _, err := m.ExportDMABuf()
		if err != nil {
			return nil, err
		}
		if m.offer, err = ipc.NewOffer(fd); err != nil {
			return nil, err
		}
	}
	return m.offer.Token(), nil
}

func (s *session) ImportIPC(token []byte, gpus []int) (hsa.Memory, error) {
	fd, err := ipc.Fetch(token)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }() // the import holds the memory by itself
	return s.ImportDMABuf(fd, gpus)
}

// ImportDMABuf maps the buffer on those of gpus that can reach its owner.
func (s *session) ImportDMABuf(fd int, gpus []int) (hsa.Memory, error) {
	info := kfd.GetDMABufInfoArgs{FD: uint32(fd), MetadataSize: kfd.MaxMetadataSize}
	if err := kfd.Call(s.sys, s.fd, &info); errors.Is(err, unix.EBADF) || errors.Is(err, unix.EINVAL) {
		return nil, fmt.Errorf("%w: descriptor %d is not a dma-buf of an AMD GPU (%w)", hal.ErrInvalidArgument, fd, err)
	} else if err != nil {
		return nil, exhausted(err)
	}
	m := &memory{session: s, size: int64(info.Size), gpu: -1}
	switch owner, inVRAM := s.indexOf(info.GPUID), info.Flags&kfd.MemVRAM != 0; {
	case inVRAM && owner < 0:
		return nil, fmt.Errorf("%w: the dma-buf is in the memory of a GPU that is not visible here", hal.ErrNotFound)
	case inVRAM, owner >= 0 && s.gpus[owner].Unified: // Linux gives an APU GTT when asked for VRAM.
		m.gpu = owner
	}
	if near := slices.DeleteFunc(slices.Clone(gpus), func(gpu int) bool { return gpu >= 0 && !s.reaches(gpu, m.gpu) }); len(near) > 0 {
		gpus = near
	}
	devices, err := s.accessors(gpus, m.gpu)
	if err == nil {
		err = m.importDMABuf(fd, devices)
	}
	if err != nil {
		return nil, fmt.Errorf("import a dma-buf of %d bytes: %w", info.Size, err)
	}
	return m, nil
}

func (m *memory) importDMABuf(fd int, devices []*device) error {
	s := m.session
	addresses, err := reserve(uint64(m.size), kfd.PageSize)
	if err != nil {
		return err
	}
	if m.gpu < 0 {
		err = addresses.mapOver(fd, unix.MAP_SHARED)
		m.host = addresses.bytes()
	}
	args := kfd.ImportDMABufArgs{Address: addresses.address(), GPUID: s.devices[max(m.gpu, 0)].DriverID, FD: uint32(fd)}
	if err == nil {
		err = kfd.Call(s.sys, s.fd, &args)
	}
	if err != nil {
		return errors.Join(exhausted(err), addresses.release())
	}
	m.block, err = (&block{span: addresses, process: s.process, handle: args.Handle}).grantOrFree(devices...)
	return err
}
