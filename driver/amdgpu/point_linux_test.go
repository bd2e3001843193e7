package amdgpu_test

import (
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/semaphore"
)

func newPoint() semaphore.Point { return semaphore.New(0).At(1) }

func between(wait, signal semaphore.Point) device.Order {
	return device.Order{Wait: semaphore.Fence{wait}, Signal: semaphore.Fence{signal}}
}
