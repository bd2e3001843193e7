package ipc

import (
	"io"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
)

// offerPipe offers the writing end of a pipe. The reading end sees EOF when all copies are closed.
func offerPipe(t *testing.T) (*Offer, *os.File) {
	t.Helper()
	var ends [2]int
	require.NoError(t, unix.Pipe2(ends[:], unix.O_CLOEXEC))
	reader := os.NewFile(uintptr(ends[0]), "pipe")
	t.Cleanup(func() { assert.NoError(t, reader.Close()) })
	offer, err := NewOffer(ends[1])
	require.NoError(t, err)
	return offer, reader
}

func TestCopiesOutliveTheOffer(t *testing.T) {
	offer, reader := offerPipe(t)
	var copies []int
	for range 2 {
		fd, err := Fetch(offer.Token())
		require.NoError(t, err)
		copies = append(copies, fd)
	}
	require.NoError(t, offer.Close())
	_, err := Fetch(offer.Token())
	require.ErrorIs(t, err, hal.ErrNotFound)

	for _, fd := range copies {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		require.NoError(t, err)
		assert.Equal(t, unix.FD_CLOEXEC, flags)
		_, err = unix.Write(fd, []byte("x"))
		require.NoError(t, err)
		require.NoError(t, unix.Close(fd))
	}
	written, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, "xx", string(written))
}

func TestADamagedTokenIsRefused(t *testing.T) {
	offer, _ := offerPipe(t)
	defer func() { assert.NoError(t, offer.Close()) }()
	good := offer.Token()
	flipped := func(i int) []byte {
		token := slices.Clone(good)
		token[i] ^= 1
		return token
	}
	for _, malformed := range [][]byte{nil, good[:len(good)-1], append(slices.Clone(good), 0), flipped(0)} {
		_, err := Fetch(malformed)
		assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	}
	_, err := Fetch(flipped(len(good) - 1))
	assert.ErrorIs(t, err, hal.ErrNotFound, "with the wrong secret")
}

func TestASilentTakerHoldsUpNobody(t *testing.T) {
	offer, _ := offerPipe(t)
	silent, err := net.DialUnix("unix", nil, offer.token.address())
	require.NoError(t, err)
	fd, err := Fetch(offer.Token())
	require.NoError(t, err)
	require.NoError(t, unix.Close(fd))

	require.NoError(t, offer.Close())
	_, err = silent.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
	assert.NoError(t, silent.Close())
}
