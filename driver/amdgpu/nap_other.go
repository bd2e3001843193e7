//go:build !linux

package amdgpu

import "time"

func nap() { time.Sleep(napTime) }
