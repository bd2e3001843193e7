package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/amdgpu"
	_ "github.com/gohal/gohal/driver/cuda"
	_ "github.com/gohal/gohal/driver/local"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program"
	_ "github.com/gohal/gohal/program/cpu" // lets local run compiled code
)

// choices pairs IREE's kinds of device with ours, from the best.
var choices = []struct{ kind, uri string }{{"hip", "amdgpu"}, {"amdgpu", "amdgpu"}, {"cuda", "cuda"}, {"local", "local"}}

// open opens the device at uri or, if that is empty, the best one that the model has code for.
func open(ctx context.Context, uri, modelPath string) (*device.Device, error) {
	if uri != "" {
		return device.Open(ctx, uri)
	}
	description, err := program.Inspect(executable.File(modelPath))
	if err != nil {
		return nil, err
	}
	hasCode := make(map[string]bool)
	for _, d := range description.Devices {
		for _, target := range d.Targets {
			hasCode[target.Kind] = true
		}
	}
	failures := []error{fmt.Errorf("%w here runs %s: compile it again, or name one with --device", hal.ErrNoDevice, modelPath)}
	for _, choice := range choices {
		if !hasCode[choice.kind] {
			continue
		}
		dev, err := device.Open(ctx, choice.uri)
		if err == nil {
			return dev, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}
