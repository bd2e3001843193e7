package kfd

// The minor versions of the interface that brought a feature, from the history in kfd_ioctl.h.
const (
	MinorSVM             = 5  // [SVM] and [SetXNACKMode]
	MinorAvailableMemory = 9  // [AvailableMemory]
	MinorExportDMABuf    = 12 // [ExportDMABuf]
	MinorDebugger        = 13 // [RuntimeEnable], [DebugTrap] and [CapDebugFirmware]
	MinorEventAge        = 14 // [EventData.Age]
	MinorGEMVA           = 15 // [GEMVA] in an address space that [AcquireVM] has taken
	MinorExtCoherent     = 15 // [MemExtCoherent], which only some kernels of the version before heed
)
