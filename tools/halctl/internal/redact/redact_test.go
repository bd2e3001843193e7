package redact

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestString(t *testing.T) {
	id := Identity{Hosts: []string{"gpu.example.org", "gpu", ""}, Users: []string{"root", "zoë", "user"}, Homes: []string{"/root/", "/", ""}}
	for text, want := range map[string]string{
		"root@gpu.example.org:/root/lib":   "<user>@<host>:<home>/lib",
		"gpu.example.organic":              "<host>.example.organic",
		"root root_env zoë-laptop user":    "<user> <user>_env <user>-laptop <user>",
		"amdgpu vgpu://x GPU 0 gpus":       "amdgpu vgpu://x GPU 0 gpus",
		"chroot /rootfs / zoës":            "chroot /rootfs / zoës",
		"PASS copy/gpu-to-gpu on gpu":      "PASS copy/gpu-to-gpu on <host>",
		"/home/builder/go /Users/b.c/x":    "/home/<user>/go /Users/<user>/x",
		"\x1b[1;31mroot\x1b[0m\tb\n":       "<user>\tb\n",
		"a\x1b]0;b\a\r\u202e\u009b\xff":    "a\ufffd]0;b\ufffd\ufffd\ufffd\ufffd\ufffd",
		"GPU-accessible GPU-8932f937":      "GPU-accessible <uuid 1>",
		"GPU-00aa,GPU-00bb,GPU-00AA":       "<uuid 1>,<uuid 2>,<uuid 1>",
		"MIG-01234567-89ab-cdef-0123-45ab": "<uuid 1>",
	} {
		assert.Equal(t, want, New(id, []string{"copy/gpu-to-gpu", "fill"}).String(text))
	}
}
