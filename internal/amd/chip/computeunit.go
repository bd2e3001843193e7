package chip

import "slices"

// ComputeUnit holds the resources that a chip's compute unit shares among its waves.
type ComputeUnit struct {
	SIMDs, WavesPerSIMD uint32
	// Barriers bounds the workgroups that have more than one wave.
	Barriers uint32
	// VGPRs is the vector registers of a SIMD, for waves of [Traits.WaveSize] lanes. They are
	// allocated in units of VGPRGranule. A kernel descriptor counts them in units of VGPRBlock.
	VGPRs, VGPRGranule, VGPRBlock uint32
	// SGPRs is the scalar registers of a SIMD, or 0 if every wave has a full set.
	SGPRs uint32
	// LDSGranule is the unit of a workgroup's LDS, in bytes.
	LDSGranule uint32
	// Pairs is set if a kernel may use two compute units as one workgroup processor.
	Pairs bool
}

// largeRegisterFile names the RDNA chips that have half as many vector registers again.
var largeRegisterFile = []string{"gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201", gfx12Generic}

// ComputeUnit describes the chip's compute units, as LLVM does. A generic processor,
// or a chip that the table lacks, gets the smallest register file of its generation.
func (c Chip) ComputeUnit() ComputeUnit {
	v := c.Version
	u := ComputeUnit{SIMDs: 4, WavesPerSIMD: 10, Barriers: 16, VGPRs: 256, VGPRGranule: 4, VGPRBlock: 4, SGPRs: 800, LDSGranule: 512}
	switch {
	case v == Version{9, 0, 10} || v.isMI300Line():
		// Vector and accumulator registers come from one file.
		u.WavesPerSIMD, u.VGPRs, u.VGPRGranule, u.VGPRBlock = 8, 512, 8, 8
	case v.Major == 12 && v.Minor >= 5:
		u.WavesPerSIMD, u.VGPRs, u.VGPRGranule, u.VGPRBlock, u.SGPRs = 16, 1024, 16, 16, 0
	case v.atLeast(10, 3, 0):
		u.SIMDs, u.WavesPerSIMD, u.VGPRs, u.VGPRGranule, u.VGPRBlock, u.SGPRs, u.Pairs = 2, 16, 1024, 16, 8, 0, true
	case c.Generation == GFX10:
		u.SIMDs, u.WavesPerSIMD, u.VGPRs, u.VGPRGranule, u.VGPRBlock, u.SGPRs, u.Pairs = 2, 20, 1024, 8, 8, 0, true
	}
	if slices.Contains(largeRegisterFile, c.Name) {
		u.VGPRs, u.VGPRGranule = 1536, 24
	}
	switch c.LDSBytes {
	case 160 << 10:
		u.LDSGranule = 1280
	case 320 << 10:
		u.LDSGranule = 2048
	}
	return u
}
