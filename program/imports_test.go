package program_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/program"
)

const eightBytes = "8xi8=0 1 2 3 4 5 6 7"

// on returns the arguments of a function of hal.mlir: eightBytes, and then indices.
func on(indices string) string {
	return eightBytes + ", i64:" + strings.ReplaceAll(indices, " ", ", i64:")
}

// importSteps holds calls of hal.mlir. [TestImportsAgreeWithIREE] checks them against IREE's runtime.
var importSteps = map[string][]step{
	"queue": {
		{function: "fill8", args: on("1 3"), want: "8xi8=0 9 9 9 4 5 6 7"},
		{function: "fill8", args: on("2 0"), want: eightBytes},
		{function: "fill8", args: on("6 3"), err: hal.ErrOutOfRange},
		{function: "fill16", args: on("2 4"), want: "8xi8=0 1 9 8 9 8 6 7"},
		{function: "fill16", args: on("1 4"), err: hal.ErrInvalidArgument},
		{function: "update", args: on("1 2 3"), want: "8xi8=0 1 98 99 100 5 6 7"},
		{function: "update", args: on("6 2 3"), err: hal.ErrOutOfRange},
		{function: "update", args: on("0 6 3"), err: hal.ErrOutOfRange},
		{function: "copy", args: on("0 5 3"), want: "8xi8=0 1 2 3 4 0 1 2"},
		{function: "copy", args: on("0 2 3"), err: hal.ErrHazard},
		{function: "copy", args: on("6 0 3"), err: hal.ErrOutOfRange},
		{function: "copy", args: on("0 6 3"), err: hal.ErrOutOfRange},
		{function: "read", args: on("1 2 3"), want: "8xi8=0 1 99 100 101 5 6 7"},
		{function: "read", args: on("4 2 3"), err: hal.ErrOutOfRange},
		{function: "read", args: on("0 6 3"), err: hal.ErrOutOfRange},
		{function: "write", args: eightBytes, err: hal.ErrReadOnly},
		{function: "swap", args: on("0"), want: "8xi8=4 5 6 7 0 1 2 3"},
		{function: "swap", args: on("1"), err: hal.ErrUnsupported, says: []string{"pool 1"}},
	},
	"commands": {
		{function: "commands", args: on("4"), want: "8xi8=9 9 99 100 9 9 99 100"},
		{function: "commands", args: on("5"), err: hal.ErrOutOfRange},
		{function: "slots", args: on("0 4 4"), want: "8xi8=97 98 97 98 97 98 97 98"},
		{function: "slots", args: on("1 4 4"), err: hal.ErrOutOfRange},
		{function: "slots", args: on("-1 4 4"), err: hal.ErrInvalidArgument},
		{function: "slots", args: on("0 4 3"), err: hal.ErrOutOfRange},
		{function: "slots", args: on("0 6 4"), err: hal.ErrOutOfRange},
		{function: "finalize", args: "i64:0", err: hal.ErrState},
		{function: "finalize", args: "i64:1"},
		{function: "finalize", args: "i64:2", err: hal.ErrState},
		{function: "unended_group", err: hal.ErrState, says: []string{"debug groups"}},
	},
	"buffers": {
		{function: "store_and_load", args: "i64:4", want: "i32:117965313, 8xi8=1 9 3 4 1 2 8 7"},
		{function: "store_and_load", args: "i64:1", want: "i32:17040137, 8xi8=1 9 3 4 1 2 8 7"},
		{function: "store_and_load", args: "i64:5", err: hal.ErrOutOfRange},
		{function: "subspan", args: on("2 3"), want: "3xi8=2 3 4"},
		{function: "subspan", args: on("5 -1"), want: "3xi8=5 6 7"},
		{function: "subspan", args: on("8 0"), want: "0xi8="},
		{function: "subspan", args: on("6 3"), err: hal.ErrOutOfRange},
		// 285212688 is IREE's number for si16, and 1 for the dense encoding.
		{function: "view", args: on("2 4 2") + ", i32:285212688, i32:1", want: "2xsi16=770 1284"},
		{function: "view", args: on("2 4 3") + ", i32:285212688, i32:1", err: hal.ErrOutOfRange},
		{function: "view", args: on("6 4 2") + ", i32:285212688, i32:1", err: hal.ErrOutOfRange},
		{function: "describe", args: "1x3xf32=1 2 3", want: "i64:2, i64:3, i32:553648160, i32:1"},
		{function: "at_least", args: on("8")},
		{function: "at_least", args: on("9"), err: hal.ErrInvalidArgument, says: []string{"input0", "8 bytes", "9"}},
		{function: "claims", want: "i32:1, i32:0, i32:0, i32:1"},
	},
	"devices": {
		{function: "select", args: "i64:0", want: "i64:4"},
		{function: "select", args: "i64:99", err: hal.ErrInvalidArgument, says: []string{"null", "hal.device"}},
		{function: "query", want: "i64:0, i32:0"},
		{function: "channel", err: hal.ErrUnsupported, says: []string{"hal.channel"}},
	},
	// IREE's status codes: 4 is a timeout, 8 is exhausted resources, and 17 is not yet.
	"fences": {
		{function: "join", want: "i32:17, i32:17, i32:0"},
		{function: "wait", args: "i64:0, i32:0", want: "i32:4"},
		{function: "wait", args: "i64:0, i32:1", want: "i32:4"},
		{function: "wait", args: "i64:1, i32:0", want: "i32:0"},
		{function: "wait", args: "i64:1, i32:-1", want: "i32:0"},
		{function: "wait", args: "i64:2, i32:1", err: hal.ErrState},
		{function: "wait_failed", args: "i32:8, i32:-1", err: hal.ErrOutOfMemory},
		{function: "wait_failed", args: "i32:8, i32:30000", err: hal.ErrOutOfMemory},
		{function: "give_up", args: "i32:8", err: hal.ErrOutOfMemory},
	},
	"weights": {
		{function: "load", want: "4xi8=11 12 13 14, 4xi8=20 21 22 23"},
		{function: "gather", args: eightBytes, want: "8xi8=22 23 2 3 4 12 13 7"},
		{function: "gather", args: "4xi8=0 0 0 0", err: hal.ErrOutOfRange, says: []string{`"gain"`}},
		{function: "scatter", args: eightBytes, err: hal.ErrReadOnly, says: []string{`"gain"`, `"net"`}},
	},
}

var rawSteps = []step{
	{function: "load", args: "4xi8=1 2 3 4, i32:2", want: "i32:513"},
	{function: "load", args: eightBytes + ", i32:8", err: hal.ErrInvalidArgument, says: []string{"8 bytes"}},
	{function: "confuse", args: eightBytes, err: hal.ErrInvalidArgument, says: []string{"hal.buffer_view in place of a hal.buffer"}},
}

var indirectSteps = []step{
	{function: "main", args: "4xi32=0 0 0 0, i32:3", want: "4xi32=10 11 12 0"},
	{function: "main", args: "4xi32=0 0 0 0, i32:0", want: "4xi32=0 0 0 0"},
	{function: "direct", args: "4xi32=0 0 0 0, i32:7", want: "4xi32=7 8 9 10"},
}

func countingWeights() byteWeights {
	return byteWeights{"gain": {10, 11, 12, 13, 14, 15}, "bias": {20, 21, 22, 23, 24, 25}}
}

func TestImports(t *testing.T) {
	for topic, steps := range importSteps {
		t.Run(topic, func(t *testing.T) {
			onEachDevice(t, func(s *session) { s.play(s.load("hal", program.WithWeights("net", countingWeights())), steps...) })
		})
	}
}

func TestRawImports(t *testing.T) {
	onEachDevice(t, func(s *session) { s.play(s.load("raw"), rawSteps...) })
}

func TestIndirectDispatch(t *testing.T) {
	onEachDevice(t, func(s *session) { s.play(s.load("indirect"), indirectSteps...) })
}

func TestImportsAgreeWithIREE(t *testing.T) {
	testenv.RequireFull(t)
	for _, steps := range importSteps {
		for _, step := range steps {
			checkWithIREE(t, "hal", step)
		}
	}
	for _, step := range rawSteps {
		checkWithIREE(t, "raw", step)
	}
	for _, step := range indirectSteps {
		checkWithIREE(t, "indirect", step)
	}
}

var (
	ireeScalarResult = regexp.MustCompile(`^result\[\d+\]: (\w+)=`)
	ireeHeading      = regexp.MustCompile(`(?m)^(EXEC .*|result.*hal\.buffer_view)\n`)
)

// checkWithIREE checks that IREE's runtime gives a step's results, or fails if the step does.
func checkWithIREE(t *testing.T, name string, step step) {
	t.Helper()
	args := []string{"--device=local-task", "--module=testdata/" + name + ".vmfb", "--function=" + step.function}
	for key, data := range countingWeights() {
		// A safetensors file of one tensor: the header's length, the header, the data.
		header := `{"` + key + `":{"dtype":"I8","shape":[6],"data_offsets":[0,6]}}`
		path := filepath.Join(t.TempDir(), key+".safetensors")
		require.NoError(t, os.WriteFile(path, append(append([]byte{byte(len(header)), 7: 0}, header...), data...), 0o600))
		args = append(args, "--parameters=net="+path)
	}
	for value := range strings.SplitSeq(step.args, ", ") {
		if value != "" {
			args = append(args, "--input="+value[strings.Index(value, ":")+1:])
		}
	}
	out, err := testenv.IREE(t, "iree-run-module", args...).CombinedOutput()
	call := step.function + "(" + step.args + ")"
	if step.err != nil {
		assert.Error(t, err, call)
		assert.Contains(t, string(out), "EXEC @"+step.function, call)
		return
	}
	var results []string
	for line := range strings.Lines(ireeHeading.ReplaceAllString(string(out), "")) {
		results = append(results, ireeScalarResult.ReplaceAllString(strings.TrimSpace(line), "$1:"))
	}
	assert.NoError(t, err, call)
	assert.Equal(t, step.want, strings.Join(results, ", "), call)
}

// IREE's runtime is no guide to these: it crashes, cannot print the result, or has other limits.
func TestImportsBeyondIREE(t *testing.T) {
	onEachDevice(t, func(s *session) {
		s.play(s.load("hal"),
			step{function: "query_failed", args: "i32:8", want: "i32:8"},
			step{function: "view", args: on("0 4 2") + ", i32:285212688, i32:7", err: hal.ErrUnsupported, says: []string{"encoding 0x7"}},
			step{function: "length", args: "3xf32=1 2 3", want: "i64:12"},
			step{function: "count", args: eightBytes, err: hal.ErrUnsupported, says: []string{"input0"}},
		)
		s.play(s.load("raw"),
			step{function: "import", args: "i64:1, i64:2", want: "2xui8=98 99"},
			step{function: "import", args: "i64:3, i64:2", err: hal.ErrOutOfRange},
			step{function: "fill", args: eightBytes + ", i32:4", want: "8xi8=1 2 3 4 1 2 3 4"},
			step{function: "fill", args: eightBytes + ", i32:3", err: hal.ErrInvalidArgument, says: []string{"not 3"}},
			step{function: "specialize", err: hal.ErrUnsupported, says: []string{"constants"}},
			step{function: "device", args: eightBytes + ", i32:0", err: hal.ErrUnsupported, says: []string{"result 1", "hal.device"}},
			step{function: "device", args: eightBytes + ", i32:-1", err: hal.ErrUnsupported, says: []string{"result 1", "null"}},
		)
	})
}

func TestADeadlineEndsWorkThatCouldNeverStart(t *testing.T) {
	onEachDevice(t, func(s *session) {
		p, x := s.load("hal"), s.tensor(eightBytes)
		ctx, cancel := context.WithTimeout(s.ctx, moment)
		defer cancel()
		_, err := p.Call(ctx, "stall", x)
		require.ErrorIs(s, err, context.DeadlineExceeded)
		s.holds(eightBytes, x)
		require.NoError(s, x.Close())
		s.settlesAt(footprint{})
	})
}

// writableWeights is weights that a program may change.
type writableWeights struct{ byteWeights }

func (w writableWeights) Writer(key string) (io.WriterAt, error) {
	return sliceWriter(w.byteWeights[key]), nil
}

type sliceWriter []byte

func (w sliceWriter) WriteAt(p []byte, offset int64) (int, error) { return copy(w[offset:], p), nil }

func TestScatterWritesWeightsThatAllowIt(t *testing.T) {
	onEachDevice(t, func(s *session) {
		w := writableWeights{countingWeights()}
		s.play(s.load("hal", program.WithWeights("net", w)), step{function: "scatter", args: eightBytes})
		assert.Equal(s, []byte{10, 2, 3, 4, 14, 15}, w.byteWeights["gain"])
	})
}
