package weights

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/gohal/gohal/hal"
)

// modelNames are the names of a model's weights, best first. The first two are
// those that transformers looks for. The last are opened only to be refused as what they are.
var modelNames = []*regexp.Regexp{
	regexp.MustCompile(`^model\.safetensors$`),
	regexp.MustCompile(`^model\.safetensors\.index\.json$`),
	regexp.MustCompile(`\.safetensors\.index\.json$`),
	regexp.MustCompile(`\.(safetensors|irpa)$`),
	regexp.MustCompile(`^pytorch_model\.bin(\.index\.json)?$`),
	regexp.MustCompile(`\.(gguf|pt|pth|ckpt)$`),
}

var shardName = regexp.MustCompile(`-\d+-of-0*([2-9]|[1-9]\d+)\.safetensors$`)

// findInFolder returns the path of the file that holds or lists a model's weights.
func findInFolder(fsys fs.FS, folder string) (string, error) {
	files, err := fs.ReadDir(fsys, folder)
	if err != nil {
		return "", withoutPath(err)
	}
	for _, pattern := range modelNames {
		var found []string
		for _, file := range files {
			// macOS leaves a hidden twin of each file on foreign disks.
			if pattern.MatchString(file.Name()) && !strings.HasPrefix(file.Name(), ".") {
				found = append(found, file.Name())
			}
		}
		switch {
		case len(found) == 0:
		case shardName.MatchString(found[0]):
			return "", fmt.Errorf("the index of the shard %q, such as model.safetensors.index.json, is %w in the folder; download it too", found[0], hal.ErrNotFound)
		case len(found) > 1:
			return "", fmt.Errorf("%w: the folder has %d files of weights, such as %q and %q; name one", hal.ErrInvalidArgument, len(found), found[0], found[1])
		case folder == ".":
			return found[0], nil
		default:
			// path.Join would misread a ".." that follows a symbolic link.
			return strings.TrimSuffix(folder, "/") + "/" + found[0], nil
		}
	}
	return "", notWeights("the folder has no .safetensors or .irpa file")
}
