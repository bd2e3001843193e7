package release

import (
	"os"
	"path/filepath"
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

// Nothing here uses the network: git is pointed at a copy of this tree, and the
// dependencies come from the module cache.
func TestInstallingFromGitAndFromAModuleZip(t *testing.T) {
	testenv.RequireFull(t)
	const version = "v0.1.0"
	git, repository := testenv.Program(t, "git"), t.TempDir()
	tree, err := filepath.Abs(root)
	require.NoError(t, err)
	run(t, repository, nil, git, "init", "--bare")
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message=Release"}, {"tag", version}} {
		settings := []string{"--git-dir", repository, "--work-tree", tree, "-c", "user.name=test", "-c", "user.email=test@example.com"}
		run(t, tree, nil, git, append(settings, args...)...)
	}
	run(t, root, nil, "go", "mod", "download", "all")
	proxy := func(cache string) string { return "file://" + filepath.Join(cache, "cache", "download") }
	dependencies := proxy(strings.TrimSpace(run(t, root, nil, "go", "env", "GOMODCACHE")))

	install := func(t *testing.T, cache string, env ...string) {
		dir := t.TempDir()
		env = append(env, "CGO_ENABLED=0", "GOSUMDB=off", "GOFLAGS=-modcacherw -trimpath", "GOMODCACHE="+cache, "GOBIN="+dir, "GOHAL_DEVICE=vgpu://gfx942")
		for _, name := range []string{"main.go", "saxpy.hipfb"} {
			text, err := os.ReadFile(filepath.Join(root, "examples", "saxpy", name))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
		}
		run(t, dir, env, "go", "mod", "init", "example.com/user")
		run(t, dir, env, "go", "get", module+"@"+version)
		assert.Contains(t, run(t, dir, env, "go", "run", "-mod=mod", "."), "All 4096 results are right.")

		run(t, dir, env, "go", "install", module+"/tools/halctl@"+version)
		assert.Contains(t, run(t, dir, env, filepath.Join(dir, "halctl"), "--version"), version)
		assert.Contains(t, run(t, dir, env, filepath.Join(dir, "halctl"), "cts"), " 0 failed")
	}
	gitCache := t.TempDir()
	t.Run("git", func(t *testing.T) {
		install(t, gitCache, "GOPROXY="+dependencies, "GOPRIVATE="+module, "GIT_ALLOW_PROTOCOL=file",
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	})
	t.Run("zip", func(t *testing.T) {
		// The go command left the module's zip in that cache, as a proxy would serve it.
		install(t, t.TempDir(), "GOPROXY="+proxy(gitCache)+","+dependencies, "GOPRIVATE=", "GONOPROXY=")
	})
}
