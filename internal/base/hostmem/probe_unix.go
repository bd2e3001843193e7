//go:build unix

package hostmem

import "golang.org/x/sys/unix"

// probe reports whether the system would grant size bytes now.
func probe(size uintptr) error {
	address, err := unix.MmapPtr(-1, 0, nil, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	return unix.MunmapPtr(address, size)
}
