package kfd

import (
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

// script is a kernel whose ioctls end with the given errors in turn.
type script struct {
	System
	results []error
}

func (s *script) Ioctl(int, Request, unsafe.Pointer) error {
	err := s.results[0]
	s.results = s.results[1:]
	return err
}

func TestCallRepeatsAndNamesTheIoctl(t *testing.T) {
	sys := &script{results: []error{syscall.EINTR, syscall.EAGAIN, nil, syscall.EBUSY}}
	assert.NoError(t, Call(sys, 0, &FreeMemoryArgs{}))
	err := Call(sys, 0, &FreeMemoryArgs{})
	assert.ErrorIs(t, err, syscall.EBUSY)
	assert.ErrorContains(t, err, "AMDKFD_IOC_FREE_MEMORY_OF_GPU")
}

func TestOlderArgumentSizeIsTheSameRequest(t *testing.T) {
	const createQueueOf88Bytes Request = 0xc0584b02
	assert.Equal(t, 88, createQueueOf88Bytes.Size())
	assert.Equal(t, CreateQueue, createQueueOf88Bytes.Canonical())
	assert.NotEqual(t, GEMClose.Canonical(), DestroyEvent.Canonical(), "both have number 9")
}

func TestHostWithoutTheNode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kfd")
	_, err := Host().Open(path)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = Host().Stat(path)
	assert.ErrorContains(t, err, path)
	assert.ErrorIs(t, Call(Host(), -1, &GetVersionArgs{}), syscall.EBADF)
}
