package chip_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/amd/chip"
)

func TestSteppingIsOneHexDigit(t *testing.T) {
	for version, want := range map[uint32]string{
		90010: "gfx90a", 90012: "gfx90c", 90402: "gfx942", 110501: "gfx1151", 100300: "gfx1030", 120001: "gfx1201",
	} {
		assert.Equal(t, want, chip.ByVersion(chip.FromKFD(version)).Name)
		assert.Equal(t, version, chip.ByName(want).Version.KFD())
	}
	for _, version := range []uint32{0, 90016, 91600, 1000000} { // a CPU node has 0
		assert.Empty(t, chip.ByVersion(chip.FromKFD(version)).Name, version)
	}
}

func TestGenericNames(t *testing.T) {
	for name, want := range map[string]chip.Version{
		"gfx9-generic": {Major: 9}, "gfx10-3-generic": {Major: 10, Minor: 3}, "gfx14-a-generic": {Major: 14, Minor: 10},
	} {
		assert.Equal(t, want, chip.ByName(name).Version)
		assert.True(t, chip.ByName(name).Generic, name)
	}
	assert.False(t, chip.ByName("gfx1030").Generic)
}

func TestMalformedNamesHaveNoVersion(t *testing.T) {
	for _, name := range []string{
		"", "942", "gfx", "gfx94", "gfx90A", "gfx0942", "gfx10000", "gfx+942", "gfx942:xnack-",
		"gfx-generic", "gfx9--generic", "gfx1-03-generic", "gfx942-generic", "gfx9-4-2-generic",
	} {
		assert.Zero(t, chip.ByName(name).Version, name)
		assert.False(t, chip.ByName(name).Generic, name)
	}
}

func TestRowsAreConsistent(t *testing.T) {
	for _, c := range chip.All() {
		assert.NotZero(t, c.Version, c.Name)
		same, _ := chip.ByMach(c.Mach)
		assert.Equal(t, c.Name, same.Name, "they share a number")
		if c.Family != "" {
			family := chip.ByName(c.Family)
			assert.True(t, family.Generic && family.Listed(), c.Name)
			assert.Equal(t, c.Generation, family.Generation, c.Name)
		}
	}
}

// namesWith returns the chips from gfx900 on that have a trait.
func namesWith(trait func(chip.Chip) bool) (names []string) {
	for _, c := range chip.All() {
		if !c.TooOld && !c.Generic && trait(c) {
			names = append(names, c.Name)
		}
	}
	return names
}

// The lists are those of HIP's rocsettings.cpp, and of queues.c in ROCr's libhsakmt.
func TestFirmwareTraitsFollowROCm(t *testing.T) {
	assert.Equal(t, []string{"gfx90a", "gfx940", "gfx941", "gfx942", "gfx950"},
		namesWith(func(c chip.Chip) bool { return c.BarrierValue }))
	assert.Equal(t, []string{"gfx900", "gfx902", "gfx904", "gfx906", "gfx1010", "gfx1011", "gfx1012", "gfx1013"},
		namesWith(func(c chip.Chip) bool { return !c.HDPFlush }))
	assert.Equal(t, []string{"gfx940", "gfx941", "gfx942"},
		namesWith(func(c chip.Chip) bool { return !c.NeedsEOPBuffer }))
}

func TestAFutureChipIsLikeTheLastGeneration(t *testing.T) {
	future, last := chip.ByName("gfx2000"), chip.ByName("gfx1201")
	assert.False(t, future.Listed())
	last.Generation = 20
	assert.Equal(t, last.Traits, future.Traits)
}

func TestAnUnlistedChipJoinsOnlyAFamilyThatAllItsSiblingsHave(t *testing.T) {
	for name, want := range map[string]string{"gfx1154": "gfx11-generic", "gfx943": "gfx9-4-generic", "gfx90d": "", "gfx1180": "", "gfx2000": ""} {
		assert.Equal(t, want, chip.ByName(name).Family, name)
	}
}
