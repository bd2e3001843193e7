package discovery

import (
	"fmt"
	"io/fs"
	"strings"

	"github.com/gohal/gohal/hal"
)

// container names the kind of container that this process runs in, if any.
func (m *Machine) container() string {
	exists := func(name string) bool {
		_, err := fs.Stat(m.root, name)
		return err == nil
	}
	switch {
	case exists("var/run/secrets/kubernetes.io"):
		return "Kubernetes"
	case exists(".dockerenv"):
		return "Docker"
	case exists("run/.containerenv"):
		return "Podman"
	case exists(".singularity.d"):
		return "Apptainer"
	}
	return ""
}

// coreLimit returns this process's limit on a core file: bytes, "unlimited", or "" if it is unknown.
func (m *Machine) coreLimit() string {
	_, rest, _ := strings.Cut(readLine(m.root, "proc/self/limits"), "Max core file size")
	soft, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	return soft
}

// card is an AMD GPU on the PCI bus.
type card struct {
	address string
	// driver is the kernel driver that is bound to it, if any.
	driver string
}

func (m *Machine) cards() []card {
	const (
		bus         = "sys/bus/pci/devices"
		vendor      = "0x1002"
		display     = "0x03"
		accelerator = "0x12"
	)
	var cards []card
	entries, _ := fs.ReadDir(m.root, bus) // with no bus to read, there are no cards to tell of
	for _, entry := range entries {
		dir := bus + "/" + entry.Name() + "/"
		if readLine(m.root, dir+"vendor") != vendor {
			continue
		}
		if class := readLine(m.root, dir+"class"); !strings.HasPrefix(class, display) && !strings.HasPrefix(class, accelerator) {
			continue
		}
		c := card{address: entry.Name()}
		for line := range strings.Lines(readLine(m.root, dir+"uevent")) {
			if driver, ok := strings.CutPrefix(line, "DRIVER="); ok {
				c.driver = strings.TrimSpace(driver)
			}
		}
		cards = append(cards, c)
	}
	return cards
}

// absence explains a topology that has no GPU.
func (m *Machine) absence() error {
	cards := m.cards()
	if len(cards) == 0 {
		return &problem{kind: ErrAbsent, subject: "this machine", detail: "has no AMD GPU",
			remedy: "use a machine that has one, or the virtual GPU vgpu://gfx942"}
	}
	return cards[0].problem()
}

// problem explains why a card is not in the topology.
func (c card) problem() *problem {
	p := &problem{kind: hal.ErrNoDeviceNode, subject: "the AMD GPU at " + c.address}
	switch c.driver {
	case "":
		p.detail = "has no kernel driver: amdgpu is not loaded, or failed to start it"
		p.remedy = "run: sudo modprobe amdgpu, and " + readKernelLog
	case "amdgpu":
		p.detail = "is driven by amdgpu, but not for compute"
		p.remedy = "use a kernel built with CONFIG_HSA_AMD, and look for lines of kfd in its log (dmesg)"
	default:
		p.detail = fmt.Sprintf("is bound to the kernel driver %s, not to amdgpu", c.driver)
		p.remedy = "unbind it from that driver, and bind it to amdgpu"
	}
	return p
}
