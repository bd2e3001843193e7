package hostmem

import (
	"bytes"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
)

// mappingSlack is how far the mappings may pass a limit before they are counted again.
const mappingSlack = 1024

// mappings is what is known of the process's mappings. Counting them takes time in proportion to
// their number, so it is done only when an estimate has doubled or has passed a limit.
var mappings struct {
	sync.Mutex
	limit             int64 // vm.max_map_count, or 0 before the first count
	counted, estimate int64
	// pages is the size of the address space at the last count.
	pages uint64
	// addresses is what is left of the last batch of address space.
	addresses uint64
}

func checkMapping(size uint64, c claimant) error {
	mappings.Lock()
	defer mappings.Unlock()
	if err := checkMappingCount(c); err != nil {
		return err
	}
	return checkAddresses(size)
}

func checkAddresses(size uint64) error {
	if cost := max(size, small); cost <= mappings.addresses {
		mappings.addresses -= cost
		return nil
	}
	length := uintptr(min(size, 1<<62)) + batch + spareAddresses
	address, err := unix.MmapPtr(-1, 0, nil, length, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return fmt.Errorf("%w: the process has no address space for %d more bytes (see ulimit -v): %w", hal.ErrOutOfMemory, size, err)
	}
	mappings.addresses = batch
	return unix.MunmapPtr(address, length)
}

func checkMappingCount(c claimant) error {
	m := &mappings
	most := func() int64 { return m.limit - min(c.leaves, m.limit/2) }
	m.estimate += c.takes
	switch {
	case m.counted > most() && m.pages == mappedPages():
		// Nothing has been unmapped since the last refusal.
	case m.limit == 0, m.counted > most(), m.estimate > min(most(), 2*m.counted)+mappingSlack:
		limit, ok := readNumber(root, "proc/sys/vm/max_map_count")
		if !ok {
			limit = 65530 // Linux's default
		}
		m.limit, m.pages, m.counted = int64(limit), mappedPages(), countLines("/proc/self/maps")
		m.estimate = m.counted
	}
	if m.counted > most() {
		return fmt.Errorf("%w: the process has %d memory mappings, and Go needs the rest of the %d that vm.max_map_count allows; "+
			"use fewer and larger allocations, or raise that", hal.ErrOutOfMemory, m.counted, m.limit)
	}
	return nil
}

func mappedPages() uint64 {
	pages, _ := readNumber(root, "proc/self/statm") // Without /proc nothing is counted either.
	return pages
}

// countLines returns 0 for a file that cannot be read.
func countLines(path string) (lines int64) {
	f, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer func() { _ = f.Close() }() // Nothing was written.
	part := make([]byte, 16<<10)
	for n := 0; err == nil; lines += int64(bytes.Count(part[:n], []byte{'\n'})) {
		n, err = f.Read(part)
	}
	return lines
}
