//go:build linux

package sim_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/hostos"
)

func (r *rig) poll(all uint32, records ...kfd.EventData) kfd.WaitResult {
	r.tb.Helper()
	result, err := r.wait(records, all, 0)
	require.NoError(r.tb, err)
	return result
}

func TestEventsResetAsAsked(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	auto := kfd.EventData{EventID: must(r, &kfd.CreateEventArgs{AutoReset: 1}).EventID}
	manual := kfd.EventData{EventID: must(r, &kfd.CreateEventArgs{}).EventID}
	assert.Equal(t, kfd.WaitTimeout, r.poll(0, auto, manual))

	must(r, &kfd.SetEventArgs{EventID: manual.EventID})
	assert.Equal(t, kfd.WaitComplete, r.poll(0, auto, manual))
	assert.Equal(t, kfd.WaitTimeout, r.poll(1, auto, manual))
	must(r, &kfd.SetEventArgs{EventID: auto.EventID})
	assert.Equal(t, kfd.WaitComplete, r.poll(1, auto, manual))
	assert.Equal(t, kfd.WaitTimeout, r.poll(0, auto))
	must(r, &kfd.ResetEventArgs{EventID: manual.EventID})
	result, err := r.wait([]kfd.EventData{manual}, 0, time.Millisecond)
	require.NoError(t, err)
	assert.Equal(t, kfd.WaitTimeout, result)
	assert.ErrorIs(t, try(r, &kfd.SetEventArgs{EventID: r.faults}), syscall.EINVAL)
}

func TestAgeShowsAnEventThatAnotherWaiterTook(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	records := []kfd.EventData{{EventID: must(r, &kfd.CreateEventArgs{AutoReset: 1}).EventID}}
	*records[0].Age() = 1
	must(r, &kfd.SetEventArgs{EventID: records[0].EventID})
	r.awaitEvent(records[0].EventID)

	assert.Equal(t, kfd.WaitComplete, r.poll(0, records...))
	assert.EqualValues(t, 2, *records[0].Age())
	assert.Equal(t, kfd.WaitTimeout, r.poll(0, records...))
}

func TestDestroyingAnEventFailsItsWaiter(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	time.AfterFunc(moment, func() { assert.NoError(t, try(r, &kfd.DestroyEventArgs{EventID: r.faults})) })
	result, err := r.wait([]kfd.EventData{{EventID: r.faults}}, 0, patience)
	assert.Error(t, err)
	assert.Equal(t, kfd.WaitFail, result)
}

func TestMailboxesRunOut(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	for range kfd.SignalEventLimit - 1 {
		must(r, &kfd.CreateEventArgs{})
	}
	assert.ErrorIs(t, try(r, &kfd.CreateEventArgs{}), syscall.ENOSPC)
	must(r, &kfd.DestroyEventArgs{EventID: 99})
	assert.EqualValues(t, 99, must(r, &kfd.CreateEventArgs{}).SlotIndex)
	assert.ErrorIs(t, try(r, &kfd.CreateEventArgs{PageOffset: r.alloc(kfd.EventPageSize, control).handle}), syscall.EINVAL)
}

func TestDriverMakesTheEventPageIfTheProcessBringsNone(t *testing.T) {
	r := &rig{tb: t, m: newMachine(t, gpus("gfx90a"))}
	r.fd = r.open(kfd.DevicePath)
	offset := must(r, &kfd.CreateEventArgs{}).PageOffset
	mailboxes := r.reserve(kfd.EventPageSize, 0)
	_, err := r.m.Mmap(uintptr(hostos.Address(mailboxes)), kfd.EventPageSize, kfd.ProtRead, r.fd, offset)
	require.NoError(t, err)
	assert.Zero(t, mailboxes[kfd.EventPageSize-1])
	_, err = r.m.Mmap(0, 2*kfd.EventPageSize, kfd.ProtRead, r.fd, offset)
	assert.ErrorIs(t, err, syscall.EINVAL)
	assert.Zero(t, r.m.Stats().Live.Buffers)
}
