package isa

import "github.com/gohal/gohal/internal/sim/isa/decode"

func (c *compiler) matrix(string, *decode.Inst) step { return nil }
