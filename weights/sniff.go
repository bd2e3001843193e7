package weights

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
)

// ErrNotWeights reports a file that does not even start as weights do, or a folder
// with no file of weights. Damaged weights, a Git LFS pointer and a server's error
// page do not match it. It comes with [hal.ErrMalformed].
var ErrNotWeights = errors.New("not a weights file")

func notWeights(format string, args ...any) error {
	return fmt.Errorf("%w: %w: %s", hal.ErrMalformed, ErrNotWeights, fmt.Sprintf(format, args...))
}

type fileKind int

const (
	safetensorsFile fileKind = iota + 1
	irpaFile
	jsonFile
)

const (
	sniffBytes    = 512
	jsonSpace     = " \t\r\n"
	byteOrderMark = "\ufeff"
)

var (
	lfsSize = regexp.MustCompile(`\nsize (\d+)`)
	webPage = regexp.MustCompile(`(?i)^<(!doctype html|html|head|body|\?xml)`)
)

// sniff tells a file's kind from its first bytes. It refuses the files that are
// often mistaken for weights as what they are.
func sniff(src *source) (fileKind, error) {
	data, err := input.Head(src.reader(), sniffBytes)
	if err != nil {
		return 0, err
	}
	head := string(data)
	text := strings.TrimLeft(strings.TrimPrefix(head, byteOrderMark), jsonSpace)
	switch {
	// This comes first, because the header's length may look like any short magic.
	case len(head) > 8 && head[5:8] == "\x00\x00\x00" && strings.HasPrefix(strings.TrimLeft(head[8:], jsonSpace), "{"):
		return safetensorsFile, nil
	case strings.HasPrefix(head, irpaMagic):
		return irpaFile, nil
	case strings.HasPrefix(text, "{"):
		return jsonFile, nil
	case strings.HasPrefix(text, "version https://git-lfs"):
		content := "the file"
		if size := lfsSize.FindStringSubmatch(text); size != nil {
			content += " of " + size[1] + " bytes"
		}
		return 0, input.Damaged("it is a Git LFS pointer, not %s that it stands for; fetch that with `git lfs pull`", content)
	case webPage.MatchString(text):
		return 0, input.Damaged("it is an HTML or XML page, which a server sent in place of the file; check the address and your access, and download it again")
	case strings.HasPrefix(head, "GGUF"):
		return 0, input.Unsupported("it is a GGUF file, llama.cpp's format; use the model's safetensors files")
	case isPickle(head):
		return 0, input.Unsupported("it is a Python pickle, as torch.save writes, which cannot be read without running its code; " +
			"use the model's safetensors files, or convert it with safetensors.torch.save_file")
	case len(head) > 8 && strings.HasPrefix(head[8:], `{"`) && strings.Contains(head, `"data_offsets"`):
		return safetensorsFile, nil // Its length is damaged, which the reader will say.
	case head == "":
		return 0, notWeights("it is empty")
	}
	return 0, notWeights("it starts with %.16q, unlike safetensors, their index and .irpa", head)
}

// isPickle recognises protocols 2 to 5, and PyTorch's ZIP file, which starts with a pickle.
func isPickle(head string) bool {
	return len(head) > 2 && head[0] == 0x80 && head[1] >= 2 && head[1] <= 5 ||
		strings.HasPrefix(head, "PK\x03\x04") && strings.Contains(head, "data.pkl")
}
