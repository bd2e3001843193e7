package chip

const (
	gfx9Generic   = "gfx9-generic"
	gfx94Generic  = "gfx9-4-generic"
	gfx101Generic = "gfx10-1-generic"
	gfx103Generic = "gfx10-3-generic"
	gfx11Generic  = "gfx11-generic"
	gfx117Generic = "gfx11-7-generic"
	gfx12Generic  = "gfx12-generic"
	gfx125Generic = "gfx12-5-generic"
	gfx13Generic  = "gfx13-generic"
)

// table follows LLVM's AMDGPUUsage, and Linux's kfd_queue.c for VGPRBytes. Chips
// before gfx900 are here because libraries still carry code for them. Every member
// has been in its family since generic version 1, so any version of generic code runs on it.
var table = []Chip{
	{Name: "gfx600", Mach: 0x20},
	{Name: "gfx601", Mach: 0x21},
	{Name: "gfx602", Mach: 0x3a},
	{Name: "gfx700", Mach: 0x22},
	{Name: "gfx701", Mach: 0x23},
	{Name: "gfx702", Mach: 0x24},
	{Name: "gfx703", Mach: 0x25},
	{Name: "gfx704", Mach: 0x26},
	{Name: "gfx705", Mach: 0x3b},
	{Name: "gfx801", Mach: 0x28, XNACK: true},
	{Name: "gfx802", Mach: 0x29},
	{Name: "gfx803", Mach: 0x2a},
	{Name: "gfx805", Mach: 0x3c},
	{Name: "gfx810", Mach: 0x2b, XNACK: true},

	{Name: "gfx900", Mach: 0x2c, XNACK: true, Family: gfx9Generic, LLVM: 19},
	{Name: "gfx902", Mach: 0x2d, XNACK: true, Family: gfx9Generic, LLVM: 19},
	{Name: "gfx904", Mach: 0x2e, XNACK: true, Family: gfx9Generic, LLVM: 19},
	{Name: "gfx906", Mach: 0x2f, XNACK: true, SRAMECC: true, Family: gfx9Generic, LLVM: 19},
	{Name: "gfx908", Mach: 0x30, XNACK: true, SRAMECC: true, LLVM: 19, VGPRBytes: 512 << 10},
	{Name: "gfx909", Mach: 0x31, XNACK: true, Family: gfx9Generic, LLVM: 19},
	{Name: "gfx90a", Mach: 0x3f, XNACK: true, SRAMECC: true, LLVM: 19, VGPRBytes: 512 << 10, ISA: &cdna2, Board: &mi210},
	{Name: "gfx90c", Mach: 0x32, XNACK: true, Family: gfx9Generic, LLVM: 19},
	{Name: "gfx940", Mach: 0x40, XNACK: true, SRAMECC: true, Family: gfx94Generic, VGPRBytes: 512 << 10},
	{Name: "gfx941", Mach: 0x4b, XNACK: true, SRAMECC: true, Family: gfx94Generic, VGPRBytes: 512 << 10},
	{Name: "gfx942", Mach: 0x4c, XNACK: true, SRAMECC: true, Family: gfx94Generic, LLVM: 19, VGPRBytes: 512 << 10, ISA: &cdna3, Board: &mi300x},
	{Name: "gfx950", Mach: 0x4f, XNACK: true, SRAMECC: true, Family: gfx94Generic, LLVM: 22, LDSBytes: 160 << 10, VGPRBytes: 512 << 10, ISA: &cdna4, Board: &mi355x},

	{Name: "gfx1010", Mach: 0x33, XNACK: true, Family: gfx101Generic, LLVM: 19},
	{Name: "gfx1011", Mach: 0x34, XNACK: true, Family: gfx101Generic, LLVM: 19},
	{Name: "gfx1012", Mach: 0x35, XNACK: true, Family: gfx101Generic, LLVM: 19},
	{Name: "gfx1013", Mach: 0x42, XNACK: true, Family: gfx101Generic, LLVM: 19},
	{Name: "gfx1030", Mach: 0x36, Family: gfx103Generic, LLVM: 19, ISA: &rdna2, Board: &rx6800},
	{Name: "gfx1031", Mach: 0x37, Family: gfx103Generic, LLVM: 19, ISA: &rdna2, Board: &rx6700xt},
	{Name: "gfx1032", Mach: 0x38, Family: gfx103Generic, LLVM: 19, ISA: &rdna2},
	{Name: "gfx1033", Mach: 0x39, Family: gfx103Generic, LLVM: 19, ISA: &rdna2},
	{Name: "gfx1034", Mach: 0x3e, Family: gfx103Generic, LLVM: 19, ISA: &rdna2},
	{Name: "gfx1035", Mach: 0x3d, Family: gfx103Generic, LLVM: 19, ISA: &rdna2},
	{Name: "gfx1036", Mach: 0x45, Family: gfx103Generic, LLVM: 19, ISA: &rdna2},

	{Name: "gfx1100", Mach: 0x41, Family: gfx11Generic, LLVM: 19, VGPRBytes: 384 << 10, ISA: &rdna3, Board: &rx7900xtx},
	{Name: "gfx1101", Mach: 0x46, Family: gfx11Generic, LLVM: 19, VGPRBytes: 384 << 10, ISA: &rdna3, Board: &rx7800xt},
	{Name: "gfx1102", Mach: 0x47, Family: gfx11Generic, LLVM: 19, ISA: &rdna3},
	{Name: "gfx1103", Mach: 0x44, Family: gfx11Generic, LLVM: 19, ISA: &rdna3},
	{Name: "gfx1150", Mach: 0x43, Family: gfx11Generic, LLVM: 19, ISA: &rdna35, Board: &radeon890m},
	{Name: "gfx1151", Mach: 0x4a, Family: gfx11Generic, LLVM: 19, ISA: &rdna35, Board: &radeon8060s}, // It has 384 KiB of VGPRs, but Linux 6.12 assumes the common size.
	{Name: "gfx1152", Mach: 0x55, Family: gfx11Generic, LLVM: 19, ISA: &rdna35},
	{Name: "gfx1153", Mach: 0x58, Family: gfx11Generic, LLVM: 22, ISA: &rdna35},
	{Name: "gfx1170", Mach: 0x5d, Family: gfx117Generic},
	{Name: "gfx1171", Mach: 0x5e, Family: gfx117Generic},
	{Name: "gfx1172", Mach: 0x5c, Family: gfx117Generic},

	{Name: "gfx1200", Mach: 0x48, Family: gfx12Generic, LLVM: 19, VGPRBytes: 384 << 10, ISA: &rdna4, Board: &rx9060xt},
	{Name: "gfx1201", Mach: 0x4e, Family: gfx12Generic, LLVM: 19, VGPRBytes: 384 << 10, ISA: &rdna4, Board: &rx9070xt},
	{Name: "gfx1250", Mach: 0x49, XNACK: true, SRAMECC: true, Family: gfx125Generic, LLVM: 22, LDSBytes: 320 << 10},
	{Name: "gfx1251", Mach: 0x5a, XNACK: true, SRAMECC: true, Family: gfx125Generic, LDSBytes: 320 << 10},
	{Name: "gfx1310", Mach: 0x50, Family: gfx13Generic},

	{Name: gfx9Generic, Mach: 0x51, XNACK: true},
	{Name: gfx94Generic, Mach: 0x5f, XNACK: true, SRAMECC: true, LLVM: 22},
	{Name: gfx101Generic, Mach: 0x52, XNACK: true},
	{Name: gfx103Generic, Mach: 0x53},
	{Name: gfx11Generic, Mach: 0x54},
	{Name: gfx117Generic, Mach: 0x62},
	{Name: gfx12Generic, Mach: 0x59},
	{Name: gfx125Generic, Mach: 0x5b, XNACK: true, SRAMECC: true},
	{Name: gfx13Generic, Mach: 0x63},
}
