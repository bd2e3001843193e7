package bench

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
)

// transferBytes is larger than a GPU's caches, except where an interpreter does the copying.
func (r *rig) transferBytes() int64 {
	switch {
	case r.options.Bytes != 0:
		return r.options.Bytes
	case r.dev.Info().Virtual:
		return 1 << 20
	}
	return min(256<<20, r.dev.Info().GPUs[0].Memory/8&^(wordBytes-1))
}

func (r *rig) copyToDevice() (job, error) { return r.copying(hal.DeviceLocal, hal.HostPinned) }
func (r *rig) copyToHost() (job, error)   { return r.copying(hal.HostPinned, hal.DeviceLocal) }
func (r *rig) copyWithin() (job, error)   { return r.copying(hal.DeviceLocal, hal.DeviceLocal) }

func (r *rig) copying(to, from hal.MemoryType) (job, error) {
	source, err := r.allocate(r.transferBytes(), from)
	if err != nil {
		return job{}, err
	}
	word := func(i int) uint32 { return uint32(i) + 1 }
	words, err := hostmem.Make[uint32](source.Len() / wordBytes)
	if err != nil {
		return job{}, err
	}
	for i := range words {
		words[i] = word(i)
	}
	if err := device.Write(r.ctx, r.main, source, words); err != nil {
		return job{}, err
	}
	return r.writing(to, word, func(target *buffer.Buffer) error { return r.main.Copy(r.ctx, target, source) })
}

func (r *rig) fill() (job, error) {
	const pattern uint32 = 0x01020304
	return r.writing(hal.DeviceLocal, func(int) uint32 { return pattern },
		func(target *buffer.Buffer) error { return r.main.Fill(r.ctx, target, command.Repeat(pattern)) })
}

// writing times write on a cleared buffer, and checks each word of it.
func (r *rig) writing(memory hal.MemoryType, word func(int) uint32, write func(*buffer.Buffer) error) (job, error) {
	target, err := r.allocate(r.transferBytes(), memory)
	if err != nil {
		return job{}, err
	}
	// Several at a time, so that the wait at the end weighs little.
	j := r.timed(4, func() error { return write(target) }, r.main, true)
	j.bytes = target.Len()
	j.verify = func() (bool, error) {
		if !r.runsTransfers {
			return false, nil
		}
		words, err := device.Download[uint32](r.ctx, r.dev, target)
		for i, got := range words {
			if got != word(i) {
				return true, expect(fmt.Sprintf("word %d", i), got, word(i))
			}
		}
		return true, err
	}
	return j, errors.Join(r.clear(target), r.main.Sync(r.ctx))
}
