package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/amd/target"
)

// builder makes both sides' programs in dir.
type builder struct {
	tools, dir, uri, halctl string
	// driver is the URI's.
	driver string
}

// newBuilder needs no Go if halctl is given.
func newBuilder(ctx context.Context, dir, uri, halctl string) (builder, error) {
	parsed, err := driver.ParseURI(uri)
	if err != nil {
		return builder{}, err
	}
	if parsed.Driver == "vgpu" && parsed.Options["runtime"] != "rocr" || parsed.Driver != "vgpu" && parsed.Path != "" {
		return builder{}, errors.New("both sides must run on the same device and runtime: " +
			"give amdgpu or cuda, with ROCR_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES to pick a GPU, or a vgpu URI with runtime=rocr")
	}
	// The go command would take a relative folder for an import path.
	tools, err := filepath.Abs("tools")
	if err != nil {
		return builder{}, err
	}
	b := builder{tools: tools, dir: dir, uri: uri, halctl: halctl, driver: parsed.Driver}
	if halctl == "" {
		err = b.buildHalctl(ctx)
	}
	return b, err
}

// sides returns halctl bench, and the C program that does the same through the vendor's API.
func (b builder) sides(ctx context.Context) (ours, theirs *side, err error) {
	switch b.driver {
	case "amdgpu", "vgpu":
		theirs, err = b.hip(ctx, "hip")
	case "cuda":
		theirs, err = &side{name: "CUDA", command: []string{b.built("cuda"), b.kernels("add.ptx")}}, b.compile(ctx, "cuda")
	default:
		err = fmt.Errorf("%s has no vendor's API to compare with; -calls compares with IREE", b.uri)
	}
	return &side{name: "gohal", command: []string{b.halctl, "bench", "--json", "-d", b.uri}}, theirs, err
}

// buildHalctl also finds the checkout, from any folder in it.
func (b *builder) buildHalctl(ctx context.Context) error {
	root, err := output(ctx, nil, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/gohal/gohal")
	if err != nil {
		return err
	}
	b.tools, b.halctl = filepath.Join(strings.TrimSpace(string(root)), "tools"), b.built("halctl")
	_, err = output(ctx, []string{"CGO_ENABLED=0"}, "go", "build", "-o", b.halctl, filepath.Join(b.tools, "halctl"))
	return err
}

func (b builder) built(name string) string { return filepath.Join(b.dir, name) }

// kernels returns the path of a file of the kernel that halctl measures with.
func (b builder) kernels(name string) string {
	return filepath.Join(b.tools, "halctl", "internal", "bench", "kernels", name)
}

func (b builder) compile(ctx context.Context, peer string, flags ...string) error {
	source := filepath.Join(b.tools, "compare", "peers", peer+".c")
	_, err := output(ctx, nil, append([]string{"cc", "-std=gnu11", "-O2", "-Wall", "-Werror", "-o", b.built(peer), source, "-ldl"}, flags...)...)
	return err
}

// hip returns the side of one of the C programs that use HIP.
func (b builder) hip(ctx context.Context, peer string) (*side, error) {
	if err := errors.Join(b.compile(ctx, peer), b.unbundle(ctx)); err != nil {
		return nil, err
	}
	env, err := b.foreignEnv(ctx)
	return &side{name: "HIP", command: []string{b.built(peer), b.built("add.hsaco")}, env: env}, err
}

// foreignEnv returns the environment in which a program that is not ours finds the device.
func (b builder) foreignEnv(ctx context.Context) ([]string, error) {
	if b.driver != "vgpu" {
		return nil, nil
	}
	_, err := output(ctx, []string{"CGO_ENABLED=1"}, "go", "build", "-buildmode=c-shared", "-o", b.built("libvgpu.so"), filepath.Join(b.tools, "libvgpu"))
	return []string{"LD_PRELOAD=" + b.built("libvgpu.so"), "GOHAL_DEVICE=" + b.uri}, err
}

// unbundle writes the kernel's code object for the device, since HIP 6 cannot read the bundle.
func (b builder) unbundle(ctx context.Context) error {
	text, err := output(ctx, nil, b.halctl, "devices", "--json", "-d", b.uri)
	if err != nil {
		return err
	}
	var listing struct{ Devices []struct{ Target string } }
	if err := json.Unmarshal(text, &listing); err != nil || len(listing.Devices) == 0 {
		return errors.Join(fmt.Errorf("%s lists no device", b.uri), err)
	}
	id, err := target.Parse(listing.Devices[0].Target)
	if err != nil {
		return err
	}
	bundle, err := os.ReadFile(b.kernels("add.hipfb"))
	if err != nil {
		return err
	}
	file, err := container.OpenBytes(bundle)
	if err != nil {
		return err
	}
	selection, err := file.Select(container.Device{Target: id})
	if err != nil {
		return err
	}
	object, err := selection.Entries[0].Load()
	if err != nil {
		return err
	}
	return os.WriteFile(b.built("add.hsaco"), object.ELF, 0o600)
}
