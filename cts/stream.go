package cts

import (
	"context"
	"errors"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

var streamCases = topic("stream", []testCase{
	{name: "in-order", run: streamInOrder},
	{name: "wait", run: streamWait, options: oneHardwareQueue},
	{name: "mark-and-signal", run: streamMarkAndSignal},
	{name: "failure-is-final", run: streamFailure},
	{name: "failure-keeps-its-place", run: streamFailureInOrder},
	{name: "cancel", run: streamCancel},
	{name: "cancel-host-call", run: streamCancelCall},
	{name: "refusal-changes-nothing", run: streamRefusal},
	{name: "same-code-records", run: streamOrRecorder},
})

// Every kind of operation follows a slow kernel, with no barrier.
func streamInOrder(c *env) {
	s, a, b, file := c.newStream(), c.words(1), c.words(0), memoryFile(make([]byte, 4))
	list := c.recordSlots(func(e command.Encoder, b buffers) { ok(c.encode(e, c.slow(b[0], b[1]))) }, 4, 4)
	ok(c.encode(s, c.slow(a, a)))
	scratch := must(s.Alloca(c.ctx, 4, onDevice))
	ok(s.Copy(c.ctx, scratch, a))
	ok(s.Execute(c.ctx, list, b, scratch))
	ok(s.Dealloca(c.ctx, scratch))
	ok(s.WriteFile(c.ctx, file, 0, b))
	ok(s.Call(c.ctx, func(context.Context) error {
		copy(file, inverted(file))
		return nil
	}))
	ok(s.ReadFile(c.ctx, a, file, 0))
	ok(c.encode(s, c.slow(b, a)))
	ok(s.Update(c.ctx, a, bytesOf[uint32](2)))
	result := make([]uint32, 1)
	ok(device.Read(c.ctx, s, b, result))
	same(result, []uint32{slowly(^slowly(slowly(1)))})
	c.holdsWords(a, 2)
}

func streamWait(c *env) {
	s, other, gate := c.newStream(), c.newStream(), point()
	a, b := c.words(0), c.words(0)
	ok(s.Wait(c.ctx, gate))
	ok(s.Copy(c.ctx, b, a))
	ok(c.encode(s, c.affine(b, b, 2, 1)))
	c.pending(must(s.Mark(c.ctx)))
	ok(other.Fill(c.ctx, a, command.Repeat(uint32(20))))
	ok(other.Signal(c.ctx, gate))
	ok(s.Sync(c.ctx))
	c.holdsWords(b, 41)
}

func streamMarkAndSignal(c *env) {
	first, second, value, result := c.newStream(), c.newStream(), c.words(6), c.words(0)
	c.wait(must(first.Mark(c.ctx)))
	ok(c.encode(first, c.slow(value, value)))
	ok(second.Wait(c.ctx, must(first.Mark(c.ctx))))
	ok(c.encode(second, c.slow(value, value)))
	done := point()
	ok(second.Signal(c.ctx, done))
	c.wait(c.copy(c.queue, result, value, done))
	c.holdsWords(result, slowly(slowly(6)))
}

func streamFailure(c *env) {
	s, gate, before, later, target := c.newStream(), point(), point(), point(), c.words(0)
	ok(s.Fill(c.ctx, target, command.Repeat(uint32(1))))
	ok(s.Call(c.ctx, gate.Wait))
	ok(s.Fill(c.ctx, target, command.Repeat(uint32(2))))
	ok(s.Signal(c.ctx, before))
	gate.Semaphore.Fail(errBroken)
	refused(s.Sync(c.ctx), errBroken)
	refused(s.Fill(c.ctx, target, command.Repeat(uint32(3))), errBroken)
	refused(s.Signal(c.ctx, later), errBroken)
	refused(before.Wait(c.ctx), errBroken)
	refused(later.Wait(c.ctx), errBroken)
	c.holdsWords(target, 1)
}

// A wait that has failed does not stop what came before it, even if that is parked.
func streamFailureInOrder(c *env) {
	s, gate, broken, before, target := c.newStream(), point(), point(), point(), c.words(0)
	broken.Semaphore.Fail(errBroken)
	ok(s.Wait(c.ctx, gate))
	ok(s.Fill(c.ctx, target, command.Repeat(uint32(1))))
	ok(s.Signal(c.ctx, before))
	ok(s.Wait(c.ctx, broken))
	ok(s.Fill(c.ctx, target, command.Repeat(uint32(2))))
	ok(gate.Semaphore.Signal(gate.Value))
	refused(s.Sync(c.ctx), errBroken)
	ok(before.Wait(c.ctx))
	c.holdsWords(target, 1)
}

// What the device has ends, and counts for the streams that wait for it.
func streamCancel(c *env) {
	s, other, gate, dropped, value := c.newStream(), c.newStream(), point(), point(), c.words(2)
	ok(c.encode(s, c.slow(value, value)))
	kept := must(s.Mark(c.ctx))
	c.wait(kept)
	ok(s.Wait(c.ctx, gate))
	scratch := own(c, must(s.Alloca(c.ctx, 4, onDevice)))
	ok(errors.Join(s.Copy(c.ctx, value, scratch), s.Dealloca(c.ctx, scratch), s.Signal(c.ctx, dropped)))
	s.Cancel(errBroken)
	s.Cancel(nil)
	refused(s.Fill(c.ctx, value, command.Pattern{}), errBroken)
	refused(s.Sync(c.ctx), errBroken)
	refused(dropped.Wait(c.ctx), errBroken)
	signal(gate)
	ok(errors.Join(other.Wait(c.ctx, kept), c.encode(other, c.slow(value, value)), other.Sync(c.ctx)))
	c.holdsWords(value, slowly(slowly(2)))
}

func streamCancelCall(c *env) {
	s, started, value := c.newStream(), point(), c.words(1)
	ok(s.Call(c.ctx, func(ctx context.Context) error {
		signal(started)
		<-ctx.Done()
		return nil
	}))
	ok(s.Fill(c.ctx, value, command.Pattern{}))
	c.wait(started)
	s.Cancel(nil)
	refused(s.Sync(c.ctx), context.Canceled)
	c.holdsWords(value, 1)
}

func streamRefusal(c *env) {
	s, value := c.newStream(), c.words(3)
	ok(c.encode(s, c.slow(value, value)))
	refused(s.Update(c.ctx, value, make([]byte, 5)), hal.ErrOutOfRange)
	refused(s.Signal(c.ctx, point().Semaphore.At(0)), hal.ErrInvalidArgument)
	refused(s.Call(c.ctx, nil), hal.ErrInvalidArgument)
	refused(s.PopGroup(), hal.ErrState)
	ok(c.encode(s, c.slow(value, value)))
	ok(s.Sync(c.ctx))
	c.holdsWords(value, slowly(slowly(3)))
}

// Code written for a stream has no barriers, and an in-order recorder takes it as it is.
func streamOrRecorder(c *env) {
	a, b, s := c.words(9), c.words(0), c.newStream()
	step := func(e command.Encoder) {
		ok(c.encode(e, c.slow(b, a)))
		ok(e.Copy(c.ctx, a, b))
		ok(c.encode(e, c.affine(a, a, 1, 1)))
	}
	step(s)
	list := c.record(command.Options{InOrder: true}, func(r *command.Recorder) { step(r) })
	ok(s.Execute(c.ctx, list))
	ok(s.Execute(c.ctx, list))
	ok(s.Sync(c.ctx))
	c.holdsWords(a, slowly(slowly(slowly(9)+1)+1)+1)
}
