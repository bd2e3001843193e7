package decode

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/devtools/piglit"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// listed captures an instruction's mnemonic, that of its dual, and its words.
var listed = regexp.MustCompile(`^\t([a-z]\w+)(?:.* :: (\w+))?.*// [0-9A-F]+:((?: [0-9A-F]{8})+)`)

// compareWithObjdump returns the number of instructions in a code object.
func compareWithObjdump(t *testing.T, d *Decoder, object []byte) (count int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "llvm-objdump-22"), "-d", "-")
	cmd.Stdin = bytes.NewReader(object)
	listing, err := cmd.Output()
	require.NoError(t, err)
	seen := map[string]bool{}
	for line := range strings.Lines(string(listing)) {
		if !strings.HasPrefix(line, "\t") || line == "\t\t...\n" {
			continue
		}
		count++
		encoding := line[strings.LastIndexByte(line, ':')+1:]
		if seen[encoding] {
			continue
		}
		seen[encoding] = true
		m := listed.FindStringSubmatch(line)
		require.NotNil(t, m, line)
		var words []uint32
		for text := range strings.FieldsSeq(m[3]) {
			word, err := strconv.ParseUint(text, 16, 32)
			require.NoError(t, err)
			words = append(words, uint32(word))
		}
		in, err := d.Decode(append(words, 0, 0, 0))
		require.NoError(t, err, line)
		require.Equal(t, len(words), in.Words, line)
		require.Equal(t, mnemonic(m[1]), in.Name, line)
		if m[2] != "" {
			require.Equal(t, m[2], in.Second.Name, line)
		}
	}
	return count
}

func TestPiglitAgreesWithObjdump(t *testing.T) {
	const every = 200 // the default sample; each chip starts at another file
	for i, processor := range processors {
		t.Run(processor, func(t *testing.T) {
			d, err := New(chip.ByName(processor))
			require.NoError(t, err)
			options, count := piglit.Options{Target: processor, Every: every, First: i * every / len(processors)}, 0
			if testenv.Full() {
				options.Every, options.First = 1, 0
			}
			if chip.ByName(processor).LLVM > 19 { // it makes an error of what some of the files do
				options.Flags = []string{"-Wno-incompatible-pointer-types"}
			}
			for object := range piglit.Objects(t, options) {
				count += compareWithObjdump(t, d, object)
			}
			require.Positive(t, count)
			t.Log(count, "instructions")
		})
	}
}

func TestRocRANDAgreesWithObjdump(t *testing.T) {
	testenv.RequireFull(t)
	library, err := os.ReadFile(testenv.RocRAND(t))
	require.NoError(t, err)
	file, err := container.OpenBytes(library)
	require.NoError(t, err)
	d, err := New(chip.ByName("gfx90a"))
	require.NoError(t, err)
	count := 0
	for _, entry := range file.Entries {
		if strings.HasPrefix(entry.Target.String(), "gfx90a") {
			object, err := entry.Load()
			require.NoError(t, err)
			count += compareWithObjdump(t, d, object.ELF)
		}
	}
	require.Positive(t, count)
	t.Log(count, "instructions")
}
