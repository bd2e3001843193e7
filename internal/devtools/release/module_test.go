package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestAnApplicationLinksOnlyWhatItNeeds(t *testing.T) {
	dependencies := func(driver string) string { return run(t, root, linux, "go", "list", "-deps", "./device", driver) }
	linked := dependencies("./driver/amdgpu")
	for _, unwanted := range []string{"/internal/sim", "/driver/vgpu", "\ntesting\n", "testify", "rapid", "cobra", "gonum", "/testenv"} {
		assert.NotContains(t, linked, unwanted)
	}
	assert.Contains(t, dependencies("./driver/vgpu"), "/internal/sim")
}

var installBlock = regexp.MustCompile("(?s)```sh\n(go mod init .*?)```")

// installSteps returns the README's commands for a new module.
func installSteps(t *testing.T) string {
	t.Helper()
	block := installBlock.FindStringSubmatch(pages(t)[filepath.Join(root, "README.md")])
	require.NotNil(t, block, "the README has no sh block that starts with go mod init")
	return block[1]
}

// moduleCache returns an empty module cache. Go makes its files read-only, so go must remove them.
func moduleCache(t *testing.T) string {
	t.Helper()
	cache := t.TempDir()
	t.Cleanup(func() {
		clean := exec.Command("go", "clean", "-modcache")
		clean.Env = append(os.Environ(), "GOMODCACHE="+cache)
		assert.NoError(t, clean.Run())
	})
	return cache
}

// Nothing here uses the network: git is pointed at a copy of this tree, and the
// dependencies come from the module cache.
func TestInstallingFromGitAndFromAModuleZip(t *testing.T) {
	testenv.RequireFull(t)
	const version = "v0.1.0"
	steps := installSteps(t)
	git, repository := testenv.Program(t, "git"), t.TempDir()
	tree, err := filepath.Abs(root)
	require.NoError(t, err)
	run(t, repository, nil, git, "init", "--bare")
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message=Release"}, {"tag", version}} {
		settings := []string{"--git-dir", repository, "--work-tree", tree, "-c", "user.name=test", "-c", "user.email=test@example.com"}
		run(t, tree, nil, git, append(settings, args...)...)
	}
	// Downloading adds lines to go.sum, so it is done in a copy.
	scratch := t.TempDir()
	run(t, root, nil, "cp", "go.mod", "go.sum", scratch)
	run(t, scratch, nil, "go", "mod", "download", "all")
	proxy := func(cache string) string { return "file://" + filepath.Join(cache, "cache", "download") }
	dependencies := proxy(strings.TrimSpace(run(t, root, nil, "go", "env", "GOMODCACHE")))

	// install follows the README in an empty folder. Its environment chooses only where
	// modules come from, where files go, and a device that every machine has.
	install := func(t *testing.T, cache string, env ...string) {
		dir, bin := t.TempDir(), t.TempDir()
		env = append(env, "CGO_ENABLED=0", "GOSUMDB=off", "GOENV=off", "GOFLAGS=", "GOMODCACHE="+cache, "GOBIN="+bin, "GOHAL_DEVICE=vgpu://gfx942")
		assert.Contains(t, run(t, dir, env, "sh", "-euc", steps), "All 4096 results are right.")

		program, err := os.Stat(filepath.Join(dir, "main.go"))
		require.NoError(t, err)
		assert.NotZero(t, program.Mode()&0o200, "the user can edit the copy, though the module cache is read-only")

		halctl := filepath.Join(bin, "halctl")
		assert.Contains(t, run(t, dir, env, halctl, "--version"), version)
		assert.Contains(t, run(t, dir, env, halctl, "cts"), " 0 failed")
	}
	gitCache := moduleCache(t)
	t.Run("git", func(t *testing.T) {
		install(t, gitCache, "GOPROXY="+dependencies, "GOPRIVATE="+module, "GIT_ALLOW_PROTOCOL=file",
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	})
	t.Run("zip", func(t *testing.T) {
		// The go command left the module's zip in that cache, as a proxy would serve it.
		install(t, moduleCache(t), "GOPROXY="+proxy(gitCache)+","+dependencies, "GOPRIVATE=", "GONOPROXY=")
	})
}
