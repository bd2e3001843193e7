package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

// Step is a part of a [Trial].
type Step string

// The steps of a trial, in their order.
const (
	StepOpen     Step = "opening the device"
	StepQueue    Step = "making a queue"
	StepLoad     Step = "loading a kernel"
	StepAllocate Step = "allocating memory"
	StepFill     Step = "filling memory"
	StepRun      Step = "running a kernel"
	StepCheck    Step = "checking the kernel's result"
	StepClose    Step = "closing the device"
)

// ErrNoEffect reports a kernel that completed and wrote nothing.
var ErrNoEffect = errors.New("the kernel completed and wrote nothing")

// Trial opens a device, and runs and checks one kernel on each of its GPUs. It calls
// begin before each step, so that the caller can name one that fails or never ends.
// The description is that of the device, if it opened.
func Trial(ctx context.Context, uri string, begin func(Step)) (hal.DeviceInfo, error) {
	begin(StepOpen)
	dev, err := device.Open(ctx, uri)
	if err != nil {
		return hal.DeviceInfo{}, err
	}
	info := dev.Info()
	for gpu := range info.GPUs {
		if err := try(ctx, dev, gpu, begin); err != nil {
			if len(info.GPUs) > 1 {
				err = fmt.Errorf("GPU %d: %w", gpu, err)
			}
			// What stopped the work may stop Close too, and need not be said twice.
			return info, cmp.Or(err, dev.Close())
		}
	}
	begin(StepClose)
	return info, dev.Close()
}

// try leaves what it makes for the device to close.
func try(ctx context.Context, dev *device.Device, gpu int, begin func(Step)) (err error) {
	const before = uint32(41)
	r := &rig{ctx: ctx, dev: dev}
	begin(StepQueue)
	if r.main, err = dev.NewStream(device.OnGPU(gpu)); err != nil {
		return err
	}
	// The hardware queue is made on first use.
	if err := cmp.Or(r.main.Barrier(ctx), r.main.Sync(ctx)); err != nil {
		return err
	}
	begin(StepLoad)
	exe, err := loadKernel(ctx, dev)
	if err != nil {
		return err
	}
	if r.add, err = exe.FunctionContext(ctx, kernelName); err != nil {
		return err
	}
	begin(StepAllocate)
	counter, err := dev.Allocate(ctx, wordBytes, buffer.Params{GPU: gpu})
	if err != nil {
		return err
	}
	begin(StepFill)
	if err := cmp.Or(r.main.Fill(ctx, counter, command.Repeat(before)), r.main.Sync(ctx)); err != nil {
		return err
	}
	begin(StepRun)
	if err := cmp.Or(r.launch(counter), r.main.Sync(ctx)); err != nil {
		return err
	}
	begin(StepCheck)
	var after [1]uint32
	if err := device.Read(ctx, r.main, counter, after[:]); err != nil {
		return err
	}
	if after[0] == before {
		return ErrNoEffect
	}
	return expect("the word that it wrote", after[0], before+1)
}
