package chip

// Board is the geometry of a product. A real GPU reports its own, since products
// with the same chip enable different parts of it.
type Board struct {
	DeviceID        uint32 // on the PCI bus
	DRMFamily       uint32 // AMDGPU_FAMILY_*
	ComputeUnits    uint32
	SIMDsPerCU      uint32
	WavesPerSIMD    uint32
	Arrays          uint32 // shader arrays, in all
	ArraysPerEngine uint32
	XCCs            uint32 // compute dies
	ECCEnabled      bool   // it runs in the SRAMECC mode
	APU             bool   // it shares a package and memory with the CPU
}

// The AMDGPU_FAMILY_* of Linux's amdgpu_drm.h.
const (
	familyAI    = 141
	familyNV    = 143
	familyGC110 = 145
	familyGC115 = 150
	familyGC120 = 152
)

// The device ids are those of libdrm's amdgpu.ids, and the rest is what rocminfo or
// the KFD topology shows on each product. The MI355X has the MI350X's geometry.
var (
	mi210  = instinct(0x740f, 104, 8, 1)
	mi300x = instinct(0x74a1, 304, 32, 8)
	mi355x = instinct(0x75a3, 256, 32, 8)

	rx6800    = radeon(0x73bf, familyNV, 60, 4)
	rx6700xt  = radeon(0x73df, familyNV, 40, 2)
	rx7900xtx = radeon(0x744c, familyGC110, 96, 6)
	rx7800xt  = radeon(0x747e, familyGC110, 60, 3)
	rx9060xt  = radeon(0x7590, familyGC120, 32, 2)
	rx9070xt  = radeon(0x7550, familyGC120, 64, 4)

	radeon890m  = integrated(radeon(0x150e, familyGC115, 16, 1))
	radeon8060s = integrated(radeon(0x1586, familyGC115, 40, 2))
)

func instinct(deviceID, computeUnits, shaderEngines, xccs uint32) Board {
	return Board{
		DeviceID: deviceID, DRMFamily: familyAI, ComputeUnits: computeUnits, SIMDsPerCU: 4, WavesPerSIMD: 8,
		Arrays: shaderEngines, ArraysPerEngine: 1, XCCs: xccs, ECCEnabled: true,
	}
}

func radeon(deviceID, family, computeUnits, shaderEngines uint32) Board {
	return Board{
		DeviceID: deviceID, DRMFamily: family, ComputeUnits: computeUnits, SIMDsPerCU: 2, WavesPerSIMD: 16,
		Arrays: 2 * shaderEngines, ArraysPerEngine: 2, XCCs: 1,
	}
}

func integrated(b Board) Board {
	b.APU = true
	return b
}

// SmallBoard makes up a board for a chip that has none. It returns nil for a generic
// processor, and for a generation that Linux's interface is not known for.
func (c Chip) SmallBoard() *Board {
	const noDevice, computeUnits = 0x7fff, 16 // With an id that no product has, runtimes go by the version.
	family, known := map[Generation]uint32{GFX9: familyAI, GFX10: familyNV, GFX11: familyGC110, GFX12: familyGC120}[c.Generation]
	if !known || c.Generic {
		return nil
	}
	b := radeon(noDevice, family, computeUnits, 1)
	if !c.PairedCUs {
		b = instinct(noDevice, computeUnits, 2, 1)
		b.ECCEnabled = false
	}
	return &b
}
