//go:build linux && (amd64 || arm64)

package cpu

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	syscpu "golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/program/internal/hostcode"
)

func TestTheRegisteredLoaderKnowsThisCPU(t *testing.T) {
	l, x, arm := hostcode.Registered(), &syscpu.X86, &syscpu.ARM64
	want, ireeFlags := map[string]bool{
		"sse2": x.HasSSE2, "sse3": x.HasSSE3, "ssse3": x.HasSSSE3, "sse4.1": x.HasSSE41, "sse4.2": x.HasSSE42,
		"bmi": x.HasBMI1, "bmi2": x.HasBMI2, "popcnt": x.HasPOPCNT, "avx": x.HasAVX, "avx2": x.HasAVX2, "fma": x.HasFMA,
		"avxvnni": x.HasAVXVNNI, "avxifma": x.HasAVXIFMA, "avxvnniint8": x.HasAVXVNNIInt8,
		"avx512f": x.HasAVX512F, "avx512cd": x.HasAVX512CD, "avx512vl": x.HasAVX512VL, "avx512dq": x.HasAVX512DQ,
		"avx512bw": x.HasAVX512BW, "avx512ifma": x.HasAVX512IFMA, "avx512vbmi": x.HasAVX512VBMI,
		"avx512vbmi2": x.HasAVX512VBMI2, "avx512vnni": x.HasAVX512VNNI, "avx512bitalg": x.HasAVX512BITALG,
		"avx512vpopcntdq": x.HasAVX512VPOPCNTDQ, "avx512bf16": x.HasAVX512BF16,
	}, map[int]bool{0: x.HasSSE3, 15: x.HasAVX2, 20: x.HasAVX512F, 28: x.HasAVX512VNNI}
	name := "embedded-elf-x86_64"
	if runtime.GOARCH == "arm64" {
		want, ireeFlags = map[string]bool{
			"fp-armv8": arm.HasFP, "neon": arm.HasASIMD, "lse": arm.HasATOMICS, "rdm": arm.HasASIMDRDM, "sha3": arm.HasSHA3,
			"fullfp16": arm.HasASIMDHP, "fp16fml": arm.HasASIMDFHM, "dotprod": arm.HasASIMDDP, "i8mm": arm.HasI8MM,
			"sve": arm.HasSVE, "sve2": arm.HasSVE2,
		}, map[int]bool{0: arm.HasFP, 12: arm.HasASIMDDP, 13: arm.HasI8MM, 20: arm.HasSVE}
		name = "embedded-elf-arm_64"
	}

	assert.Equal(t, name, l.Format())
	for feature, present := range want {
		has, known := l.Feature(feature)
		assert.True(t, known, feature)
		assert.Equal(t, present, has, feature)
	}
	for bit, present := range ireeFlags {
		assert.Equal(t, present, hostEnvironment().Processor[0]>>bit&1 != 0, "bit %d", bit)
	}
	has, known := l.Feature("slow-incdec")
	assert.False(t, has || known)
}

func TestWhatIsRefused(t *testing.T) {
	const (
		code, data = elf.PF_R | elf.PF_X, elf.PF_R | elf.PF_W
		far        = uint64(1) << 40
	)
	relocation := func(e editor) uint64 { return e.Section(".rela.dyn").Offset }
	for _, c := range []struct {
		edit func(editor)
		kind error
		text string
	}{
		{func(e editor) { put(e, 0, uint32(0)) }, hal.ErrMalformed, "expected an ELF file"},
		{func(e editor) { put(e, 16, uint16(elf.ET_EXEC)) }, hal.ErrMalformed, "not a shared object"},
		{func(e editor) { put(e, 18, uint16(elf.EM_RISCV)) }, hal.ErrIncompatible, "for EM_RISCV"},
		{func(e editor) { put(e, 32, far) }, hal.ErrMalformed, "program header table"},
		{func(e editor) { put(e, 54, uint16(8)) }, hal.ErrMalformed, "8 bytes each"},

		{func(e editor) { put(e, e.segment(elf.PT_LOAD, code)+4, uint32(code|data)) }, hal.ErrUnsupported, "writable and executable"},
		{func(e editor) { put(e, e.segment(elf.PT_LOAD, code)+8, far) }, hal.ErrMalformed, "in a file of"},
		{func(e editor) { put(e, e.segment(elf.PT_LOAD, code)+16, uint64(0xf00)) }, hal.ErrMalformed, "shares a page"},
		{func(e editor) { put(e, e.segment(elf.PT_LOAD, code)+40, far) }, hal.ErrMalformed, "past the limit"},
		{func(e editor) { put(e, e.segment(elf.PT_GNU_RELRO, elf.PF_R)+16, uint64(0)) }, hal.ErrMalformed, "range to protect"},
		{func(e editor) { put(e, e.segment(elf.PT_GNU_STACK, data), uint32(elf.PT_TLS)) }, hal.ErrUnsupported, "thread-local"},
		{func(e editor) { put(e, e.segment(elf.PT_DYNAMIC, data), uint32(elf.PT_NULL)) }, hal.ErrMalformed, "dynamic segment"},

		{func(e editor) { put(e, e.tag(elf.DT_SYMENT), uint64(elf.DT_NEEDED)) }, hal.ErrUnsupported, "link-embedded"},
		{func(e editor) { put(e, e.tag(elf.DT_RELA), uint64(elf.DT_REL)) }, hal.ErrUnsupported, "no addends"},
		{func(e editor) { put(e, e.tag(elf.DT_HASH), uint64(elf.DT_GNU_HASH)) }, hal.ErrMalformed, "no hash table"},
		{func(e editor) { put(e, e.tag(elf.DT_SYMTAB)+8, far) }, hal.ErrMalformed, "symbol table"},
		{func(e editor) { put(e, e.tag(elf.DT_STRSZ)+8, far) }, hal.ErrMalformed, "string table"},
		{func(e editor) { put(e, e.tag(elf.DT_INIT)+8, uint64(8)) }, hal.ErrMalformed, "initialiser is outside"},
		{func(e editor) { put(e, e.tag(elf.DT_INIT_ARRAYSZ)+8, far) }, hal.ErrMalformed, "table of initialisers"},
		{func(e editor) { put(e, e.entry("append")+6, uint16(elf.SHN_UNDEF)) }, hal.ErrUnsupported, `imports the symbol "append"`},
		{func(e editor) { put(e, e.entry(querySymbol)+8, uint64(8)) }, hal.ErrMalformed, "no function " + querySymbol},

		{func(e editor) { put(e, relocation(e), e.Section(".text").Addr) }, hal.ErrMalformed, "outside the writable"},
		{func(e editor) { put(e, relocation(e)+8, uint32(5)) }, hal.ErrUnsupported, "relocation of kind R_"},
		{func(e editor) { put(e, relocation(e)+12, uint32(99)) }, hal.ErrMalformed, "names symbol 99"},

		{func(e editor) { put(e, e.data("answers_to"), uint32(5)) }, hal.ErrIncompatible, "not a library of version 6"},
		{func(e editor) { put(e, e.data("header"), uint32(5)) }, hal.ErrIncompatible, "version 5, not 6"},
		{func(e editor) { put(e, e.data("header")+16, uint32(1)) }, hal.ErrUnsupported, "runtime features"},
		{func(e editor) { put(e, e.data("header")+20, uint32(3)) }, hal.ErrUnsupported, "(thread)"},
		{func(e editor) { put(e, e.data("library")+8, uint32(1)) }, hal.ErrUnsupported, `imports "plugin_function"`},
		{func(e editor) { put(e, e.data("library")+24, uint32(1<<31)) }, hal.ErrMalformed, "export 3"},
		{func(e editor) { put(e, e.data("library")+104, uint32(2)) }, hal.ErrUnsupported, "2 executable constants"},
		{func(e editor) { put(e, e.data("attributes")+10, uint8(65)) }, hal.ErrMalformed, "65 constants"},
		{func(e editor) { put(e, e.data("attributes")+11, uint8(65)) }, hal.ErrMalformed, "65 bindings"},
		{func(e editor) { put(e, e.entry("visit")+8, uint64(8)) }, hal.ErrMalformed, "export 1"},
	} {
		t.Run(c.text, func(t *testing.T) {
			e := newEditor(t, probeImage(t, machine))
			c.edit(e)
			_, err := loader{}.Load(e.image)
			assert.ErrorIs(t, err, c.kind)
			assert.ErrorContains(t, err, c.text)
		})
	}
}

// IREE's files are like this wherever pages have more than 4 KiB.
func TestARangeToProtectMayFillNoPage(t *testing.T) {
	e := newEditor(t, ireeImage(t, machine))
	put(e, e.segment(elf.PT_GNU_RELRO, elf.PF_R)+40, uint64(8))
	kernels, err := loader{}.Load(e.image)
	require.NoError(t, err)
	assert.Len(t, kernels, 2)
}

func TestTooSmallAStackIsRefused(t *testing.T) {
	if !testenv.InSubprocess(t) {
		return
	}
	image, limit := probeImage(t, machine), unix.Rlimit{Cur: 192 << 10, Max: 192 << 10}
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_STACK, &limit))
	_, err := loader{}.Load(image)
	assert.ErrorContains(t, err, "stacks of 192 KiB")
}

// protection returns what /proc says of the page at address, or "" if it is not mapped.
func protection(tb testing.TB, address uint64) string {
	tb.Helper()
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(tb, err)
	for line := range strings.Lines(string(maps)) {
		var start, end uint64
		var access string
		_, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &access)
		require.NoError(tb, err)
		if start <= address && address < end {
			return access
		}
	}
	return ""
}

func TestCodeIsProtectedAndLastsAsLongAsAKernel(t *testing.T) {
	e := newEditor(t, probeImage(t, machine))
	o, err := parse(e.image, machine, uint64(os.Getpagesize()))
	require.NoError(t, err)
	m, err := newMapping(o)
	require.NoError(t, err)
	base, kernel := m.base, (&export{code: m}).kernel()
	section := func(name string) string { return protection(t, base+e.Section(name).Addr) }

	runtime.GC()
	runtime.GC()
	assert.Equal(t, []string{"r--p", "r-xp", "rw-p"}, []string{section(".rodata"), section(".text"), section(".bss")})
	if os.Getpagesize() == 4096 { // The linker pads it no further.
		assert.Equal(t, "r--p", section(".data.rel.ro"))
	}
	runtime.KeepAlive(kernel)
	assert.Eventually(t, func() bool {
		runtime.GC()
		return section(".text") != "r-xp"
	}, 20*time.Second, time.Millisecond)
}

// A segment's zeros, and the gaps between segments, are mapped but never touched.
func TestNoFlippedBitOfASegmentTakesMuchMemory(t *testing.T) {
	if !testenv.InSubprocess(t) {
		return
	}
	image := slices.Clone(ireeImage(t, machine))
	headers := image[binary.LittleEndian.Uint64(image[32:]):][:56*binary.LittleEndian.Uint16(image[56:])]
	before := testenv.ProcessBytes(t, "VmRSS")
	for bit := range 8 * len(headers) {
		headers[bit/8] ^= 1 << (bit % 8)
		assert.Error(t, loadWithoutRunning(image, machine, 0), "the ELF header is no library")
		headers[bit/8] ^= 1 << (bit % 8)
	}
	if !testenv.Race {
		assert.Less(t, testenv.ProcessBytes(t, "VmHWM")-before, int64(128<<20))
	}
}

// FuzzLoad does all that loading does but run code, so it is told what the query returns.
func FuzzLoad(f *testing.F) {
	for m := range architectures {
		for _, image := range [][]byte{probeImage(f, m), ireeImage(f, m)} {
			o, err := parse(image, m, 4096)
			require.NoError(f, err)
			for _, r := range o.relocations { // One of them is the library's first field.
				f.Add(image, uint16(m), r.place)
			}
			f.Add(image[:len(image)/2], uint16(m), uint64(0))
		}
	}
	f.Fuzz(func(t *testing.T, image []byte, machine uint16, library uint64) {
		err := loadWithoutRunning(image, elf.Machine(machine), library)
		if err != nil && !errors.Is(err, hal.ErrUnsupported) && !errors.Is(err, hal.ErrIncompatible) && !errors.Is(err, hal.ErrOutOfMemory) {
			assert.ErrorIs(t, err, hal.ErrMalformed)
		}
	})
}

func loadWithoutRunning(image []byte, machine elf.Machine, library uint64) error {
	o, err := parse(image, machine, uint64(os.Getpagesize()))
	if err != nil {
		return err
	}
	m, err := newMapping(o)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(m)
	if _, err := m.initialisers(); err != nil {
		return err
	}
	_, err = readLibrary(m, m.base+library)
	return err
}
