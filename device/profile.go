package device

import (
	"context"
	"errors"
	"slices"

	"github.com/gohal/gohal/device/profile"
	"github.com/gohal/gohal/hal"
)

// StartProfile times every command and host operation from now on, by the
// device's own clock. That slows submission down; without it, profiling costs
// nothing. One profile runs at a time. It needs [hal.CapTimestamps].
func (d *Device) StartProfile() error {
	if err := d.core.Info.Require(hal.CapTimestamps); err != nil {
		return err
	}
	if err := d.Err(); err != nil {
		return err
	}
	return d.scheduler.StartProfile()
}

// StopProfile waits for the work that the device is running, and returns the
// profile. Wait first for any other work that it should show. With an error, it
// still returns what was gathered.
func (d *Device) StopProfile(ctx context.Context) (profile.Profile, error) {
	gathered, err := d.scheduler.StopProfile()
	if err != nil {
		return profile.Profile{}, err
	}
	drainErr := d.scheduler.Drain(ctx)
	events, dropped, err := gathered.Take()
	result := profile.Profile{Events: make([]profile.Event, len(events)), Dropped: dropped}
	for i, event := range events {
		result.Events[i] = profile.Event(event)
	}
	slices.SortStableFunc(result.Events, func(a, b profile.Event) int { return a.Start.Compare(b.Start) })
	return result, errors.Join(drainErr, err)
}
