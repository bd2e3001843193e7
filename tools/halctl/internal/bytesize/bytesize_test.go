package bytesize

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSet(t *testing.T) {
	for text, want := range map[string]Size{"0": 0, "1024": 1024, "12B": 12, "16 kib": 16384, "3GiB": 3 << 30} {
		var got Size
		assert.NoError(t, got.Set(text))
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "-1", "1.5MiB", "4KB", "KiB", "8388608TiB"} {
		assert.Error(t, new(Size).Set(text), text)
	}
}

func TestString(t *testing.T) {
	for size, want := range map[Size]string{0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 192 << 30: "192 GiB", 1 << 50: "1024 TiB"} {
		assert.Equal(t, want, size.String())
	}
}
