package core_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
	"github.com/gohal/gohal/internal/front/core"
)

func newDevice(t fakedriver.T) (*core.Device, *fakedriver.Device) {
	fake := fakedriver.New(t, fakedriver.Config{GPUs: 2})
	return &core.Device{HAL: fake, Info: fake.Info(), Trim: func() error { return nil }}, fake
}

func noWork() error { return nil }

// object counts how often it is destroyed.
type object struct {
	core.Memory
	destroyed atomic.Int32
	err       error
}

func (o *object) Destroy() error {
	o.destroyed.Add(1)
	return o.err
}

func newObject(t require.TestingT, d *core.Device, name string, lifetime core.Lifetime) *object {
	o := &object{Memory: core.Memory{Name: name}}
	o.Describe(d, hal.Allocation{Size: 64})
	require.NoError(t, d.Register(&o.Resource, o, lifetime))
	o.Release()
	return o
}

// counted is an object beside what its state should be.
type counted struct {
	*object
	lifetime core.Lifetime
	open     bool
	users    int
}

func (c *counted) alive() bool { return c.open || c.users > 0 }

// model makes random calls on a device and its objects.
type model struct {
	device  *core.Device
	fake    *fakedriver.Device
	objects []*counted
	closed  bool
}

func (m *model) pick(t *rapid.T) *counted {
	if len(m.objects) == 0 {
		t.Skip()
	}
	return m.objects[rapid.IntRange(0, len(m.objects)-1).Draw(t, "object")]
}

func (m *model) Register(t *rapid.T) {
	if m.closed {
		o := new(object)
		require.ErrorIs(t, m.device.Register(&o.Resource, o, core.Owned), hal.ErrClosed)
		return
	}
	lifetime := rapid.SampledFrom([]core.Lifetime{core.Owned, core.Internal, core.OutlivesDevice}).Draw(t, "lifetime")
	m.objects = append(m.objects, &counted{object: newObject(t, m.device, fmt.Sprint(len(m.objects)), lifetime), lifetime: lifetime, open: true})
}

func (m *model) Retain(t *rapid.T) {
	c := m.pick(t)
	take, allowed := c.Retain, c.alive()
	if rapid.Bool().Draw(t, "only if open") {
		take, allowed = c.Acquire, c.open
	}
	if !allowed {
		require.ErrorIs(t, take(), hal.ErrClosed)
		return
	}
	require.NoError(t, take())
	c.users++
}

func (m *model) Release(t *rapid.T) {
	if c := m.pick(t); c.users > 0 {
		c.Release()
		c.users--
	}
}

func (m *model) Close(t *rapid.T) {
	c := m.pick(t)
	require.NoError(t, c.Close())
	c.open = false
}

func (m *model) CloseDevice(t *rapid.T) {
	if len(m.objects) < 3 {
		t.Skip()
	}
	require.NoError(t, m.device.Close(noWork))
	m.closed = true
	for _, c := range m.objects {
		c.open = c.open && c.lifetime == core.OutlivesDevice
	}
}

func (m *model) Check(t *rapid.T) {
	var leaks []core.Leak
	for _, c := range m.objects {
		want := int32(1)
		if c.alive() {
			want = 0
		}
		require.Equal(t, want, c.destroyed.Load(), "how often %v was destroyed", c)
		if c.open && c.lifetime != core.Internal {
			leaks = append(leaks, core.Leak{Object: c.String()})
		}
	}
	require.Equal(t, leaks, m.device.Leaks())
	require.Equal(t, m.closed && !slices.ContainsFunc(m.objects, (*counted).alive), m.fake.Closed(), "whether the driver was closed")
}

func TestEachObjectIsDestroyedOnceAtItsLastReferenceAndTheDriverLast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := new(model)
		m.device, m.fake = newDevice(t)
		t.Repeat(rapid.StateMachineActions(m))
	})
}

func TestARetainThatRacesWithCloseEitherFailsOrKeepsTheObject(t *testing.T) {
	d, _ := newDevice(t)
	for range 1000 {
		o := newObject(t, d, "", core.Owned)
		var group sync.WaitGroup
		for range 2 {
			group.Go(func() {
				if err := o.Retain(); err == nil {
					assert.Zero(t, o.destroyed.Load())
					o.Release()
				}
			})
			group.Go(func() { assert.NoError(t, o.Close()) })
		}
		group.Wait()
		require.EqualValues(t, 1, o.destroyed.Load())
	}
}

func TestClosingTheDeviceSparesAnObjectThatIsHalfMade(t *testing.T) {
	d, fake := newDevice(t)
	o := new(object)
	require.NoError(t, d.Register(&o.Resource, o, core.Owned))
	require.NoError(t, d.Close(noWork))
	assert.Zero(t, o.destroyed.Load())
	assert.False(t, fake.Closed())

	assert.Equal(t, assert.AnError, o.Abandon(assert.AnError))
	assert.EqualValues(t, 1, o.destroyed.Load())
	assert.True(t, fake.Closed())
}

func TestACallInProgressKeepsTheDriverOpen(t *testing.T) {
	d, fake := newDevice(t)
	require.NoError(t, d.Acquire())
	require.NoError(t, d.Close(noWork))
	assert.ErrorIs(t, d.Acquire(), hal.ErrClosed)
	assert.False(t, fake.Closed())
	d.Release()
	assert.True(t, fake.Closed())
}

func TestAFailedFreeIsReportedByItsOwnCloseOrElseTheDevices(t *testing.T) {
	d, _ := newDevice(t)
	idle, used := newObject(t, d, "", core.Owned), newObject(t, d, "", core.Owned)
	idle.err, used.err = errors.New("idle"), errors.New("used")
	assert.Equal(t, idle.err, idle.Close())
	require.NoError(t, used.Retain())
	assert.NoError(t, used.Close())
	used.Release()
	assert.EqualError(t, d.Close(noWork), "used")
}

func TestALoanKeepsItsMemoryPastTheDevicesClose(t *testing.T) {
	d, fake := newDevice(t)
	o := newObject(t, d, "", core.Owned)
	loan := core.Loan{Return: func() error {
		assert.Zero(t, o.destroyed.Load(), "the memory went before the loan was returned")
		return assert.AnError
	}}
	require.NoError(t, loan.Start(&o.Whole, "mapping"))
	require.NoError(t, d.Close(noWork))
	assert.Zero(t, o.destroyed.Load())
	assert.ErrorIs(t, new(core.Loan).Start(&o.Whole, "mapping"), hal.ErrClosed)

	assert.Equal(t, assert.AnError, loan.Close())
	assert.EqualValues(t, 1, o.destroyed.Load())
	assert.True(t, fake.Closed())
}
