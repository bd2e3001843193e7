package cts_test

import (
	"testing"

	"github.com/gohal/gohal/cts"
)

func TestLocal(t *testing.T) { cts.Run(t, cts.Config{URI: "local"}) }
