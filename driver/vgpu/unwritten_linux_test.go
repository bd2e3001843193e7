package vgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

const vectorBytes = 4 * rig.Items

// writers are the ways to write a buffer.
var writers = map[string]func(*rig.Rig, *device.Stream, *buffer.Buffer){
	"fill": func(r *rig.Rig, s *device.Stream, b *buffer.Buffer) { r.OK(s.Fill(r.Ctx, b, command.Repeat(uint8(1)))) },
	"write": func(r *rig.Rig, s *device.Stream, b *buffer.Buffer) {
		r.OK(device.Write(r.Ctx, s, b, make([]byte, b.Len())))
	},
	"copy": func(r *rig.Rig, s *device.Stream, b *buffer.Buffer) {
		r.OK(s.Copy(r.Ctx, b, rig.Must(r.Vector(0).Subspan(0, b.Len()))(r)))
	},
	"kernel": func(r *rig.Rig, s *device.Stream, b *buffer.Buffer) {
		for at := range b.Len() {
			touch(r, s, "poke", command.Buffer(b), at)
		}
	},
}

func TestCheckKnowsEachByteThatWasWritten(t *testing.T) {
	for _, uri := range []string{"vgpu://gfx942?check=on", "vgpu://gfx942?check=on&bar=large", "vgpu://gfx1151?check=on"} {
		for name, write := range writers {
			for engine, threshold := range map[string]int64{"kernels": 1 << 20, "dma": 1} {
				t.Run(uri+"/"+name+"/"+engine, func(t *testing.T) {
					r := rig.Open(t, uri, device.WithDMAThreshold(threshold))
					s, sum := r.Stream(), r.Vector(0)
					whole, short := r.Allocate(vectorBytes, buffer.Params{}), r.Allocate(vectorBytes, buffer.Params{Name: "short"})
					write(r, s, whole)
					r.Add(s, sum, whole, 1)
					r.OK(s.Sync(r.Ctx))

					write(r, s, rig.Must(short.Subspan(0, vectorBytes-1))(r))
					r.Add(s, sum, short, 1)
					fault := finding(r, s, "nobody wrote")
					assert.Equal(t, hal.CheckUninitialized, fault.Check)
					assert.Equal(t, rig.Must(short.Address())(r)+vectorBytes-1, fault.Address)
					assert.Contains(t, fault.Buffer, "short")
					assert.Equal(t, [3]uint32{rig.Items - 1}, fault.Earlier.WorkItem)
				})
			}
		}
	}
}

func TestCheckOfUnwrittenMemory(t *testing.T) {
	checking(t, map[string]func(*rig.Rig){
		"an alloca is unwritten, whatever had its memory before": func(r *rig.Rig) {
			s, sum := r.Stream(), r.Vector(0)
			first := rig.Must(s.Alloca(r.Ctx, vectorBytes, buffer.Params{}))(r)
			writers["fill"](r, s, first)
			r.OK(s.Dealloca(r.Ctx, first))
			r.Add(s, sum, rig.Must(s.Alloca(r.Ctx, vectorBytes, buffer.Params{}))(r), 1)
			finding(r, s, "nobody wrote")
		},
		"what the host can write counts as written": func(r *rig.Rig) {
			s := r.Stream()
			pinned, _ := r.Pinned()
			r.Add(s, pinned, pinned, 1)
			r.OK(s.Sync(r.Ctx))
		},
	})
}

func TestExportedMemoryCountsAsWritten(t *testing.T) {
	for _, as := range []export.Type{export.DMABuf, export.IPC} {
		r := rig.Open(t, "vgpu://gfx942?check=on")
		s, b := r.Stream(), r.Allocate(vectorBytes, buffer.Params{Flags: hal.Shareable})
		r.OK(rig.Must(export.Buffer(b, as, 0))(r).Release())
		r.Add(s, b, b, 1)
		r.OK(s.Sync(r.Ctx))
	}
}

func TestIgnoredFindingsPass(t *testing.T) {
	r := rig.Open(t, "vgpu://gfx942?check=on&ignore=uninitialized,race")
	s, b := r.Stream(), r.Allocate(vectorBytes, buffer.Params{})
	r.Add(s, b, b, 1)
	r.OK(s.Sync(r.Ctx))
	touch(r, s, "poke", command.Buffer(b), vectorBytes)
	finding(r, s, "runs past")
}
