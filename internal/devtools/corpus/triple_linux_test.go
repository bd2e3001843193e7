package corpus

import (
	"testing"

	fixture "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
)

// From LLVM 23 on, the triple's architecture may carry the processor's version.
func TestVersionedTriple(t *testing.T) {
	architectures := map[string]string{"gfx90a": "amdgpu9.0a", "gfx942": "amdgpu9.42", "gfx1100": "amdgpu11.00"}
	on(t, everywhere, func(r *rig) {
		triple := architectures[r.target] + "-amd-amdhsa"
		object := fixture.EditMetadata(r, fixture.Saxpy(r, r.target), func(m fixture.Map) { m["amdhsa.target"] = triple + "-unknown-" + r.target })
		r.checkSaxpy(r.load(object))
		r.checkSaxpy(r.load(fixture.Bundle(r, fixture.File{Name: "hipv4-" + triple + "--" + r.target, Data: object})))
	})
}
