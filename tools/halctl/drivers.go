package main

// The drivers that the tool offers, and the loader of programs' CPU code.
import (
	_ "github.com/gohal/gohal/driver/amdgpu"
	_ "github.com/gohal/gohal/driver/cuda"
	_ "github.com/gohal/gohal/driver/local"
	_ "github.com/gohal/gohal/driver/vgpu"
	_ "github.com/gohal/gohal/program/cpu"
)
