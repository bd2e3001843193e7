package hostmem

import (
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

var root = os.DirFS("/")

func totalMemory() uint64 {
	total := physicalMemory()
	for _, g := range ownGroups() {
		total = min(total, g.limit(root))
	}
	return total
}

func physicalMemory() uint64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return assumedTotal
	}
	return uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // it has 32 bits on some systems
}

func availableMemory() uint64 { return available(root, ownGroups(), uint64(readHeap().objects)) }

// available returns how much more the process can write to, given the size of its heap's objects.
func available(root fs.FS, groups []group, heap uint64) uint64 {
	physical := physicalMemory()
	free := physical
	if kib, ok := sumFields(root, "proc/meminfo", "MemAvailable:", "SwapFree:"); ok {
		free = kib << 10
	}
	for _, g := range groups {
		if limit := g.limit(root); limit < physical {
			free = min(free, less(limit, g.used(root)))
		}
	}
	// A new slice takes no memory until it is written, as it soon will be.
	if kib, ok := sumFields(root, "proc/self/status", "RssAnon:", "VmSwap:"); ok {
		free = less(free, less(heap, kib<<10))
	}
	return free
}

// less returns a - b, or 0 if b is more.
func less(a, b uint64) uint64 { return a - min(a, b) }

// group is a control group that can limit memory.
type group struct {
	folder string
	*groupFiles
}

// groupFiles has the names that one version of the interface uses.
type groupFiles struct{ limitFile, usageFile, statPrefix string }

// groupVersions is keyed by the controller, as /proc/self/cgroup names it.
var groupVersions = map[string]*groupFiles{
	"":       {"memory.max", "memory.current", ""},
	"memory": {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"},
}

var ownGroups = sync.OnceValue(func() []group { return findGroups(root) })

// findGroups returns the process's control group and those above it.
func findGroups(root fs.FS) (groups []group) {
	text, _ := fs.ReadFile(root, "proc/self/cgroup") // Without it there is no limit to find.
	for line := range strings.Lines(string(text)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controller, name, _ := strings.Cut(line, ":")
		files, ok := groupVersions[controller]
		for name = path.Join("/", name); ok; name, ok = path.Dir(name), name != "/" {
			groups = append(groups, group{path.Join("sys/fs/cgroup", controller, name), files})
		}
	}
	return groups
}

func (g group) limit(root fs.FS) uint64 {
	if limit, ok := readNumber(root, path.Join(g.folder, g.limitFile)); ok {
		return limit
	}
	return math.MaxUint64
}

// used leaves out the cache of files, which the kernel drops before it ends a process.
func (g group) used(root fs.FS) uint64 {
	usage, _ := readNumber(root, path.Join(g.folder, g.usageFile))
	cache, _ := sumFields(root, path.Join(g.folder, "memory.stat"), g.statPrefix+"active_file", g.statPrefix+"inactive_file", "slab_reclaimable")
	return less(usage, cache)
}

// readNumber returns the number that a file starts with.
func readNumber(root fs.FS, name string) (uint64, bool) {
	text, _ := fs.ReadFile(root, name)
	return firstNumber(string(text))
}

func firstNumber(text string) (uint64, bool) {
	word, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	n, err := strconv.ParseUint(word, 10, 64)
	return n, err == nil
}

// sumFields adds up the numbers on the lines of a file that start with the keys. It fails without the first key.
func sumFields(root fs.FS, name string, keys ...string) (sum uint64, ok bool) {
	text, _ := fs.ReadFile(root, name)
	for line := range strings.Lines(string(text)) {
		for i, key := range keys {
			if rest, found := strings.CutPrefix(line, key); found {
				n, isNumber := firstNumber(rest)
				sum, ok = sum+n, ok || isNumber && i == 0
			}
		}
	}
	return sum, ok
}
