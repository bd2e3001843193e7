#include <drm/amdgpu_drm.h>
#include <linux/kfd_ioctl.h>
#include <linux/kfd_sysfs.h>
#include <sys/mman.h>

MIRROR {
  VALUE(GetVersion, AMDKFD_IOC_GET_VERSION)
  VALUE(CreateQueue, AMDKFD_IOC_CREATE_QUEUE)
  VALUE(DestroyQueue, AMDKFD_IOC_DESTROY_QUEUE)
  VALUE(SetMemoryPolicy, AMDKFD_IOC_SET_MEMORY_POLICY)
  VALUE(GetClockCounters, AMDKFD_IOC_GET_CLOCK_COUNTERS)
  VALUE(UpdateQueue, AMDKFD_IOC_UPDATE_QUEUE)
  VALUE(CreateEvent, AMDKFD_IOC_CREATE_EVENT)
  VALUE(DestroyEvent, AMDKFD_IOC_DESTROY_EVENT)
  VALUE(SetEvent, AMDKFD_IOC_SET_EVENT)
  VALUE(ResetEvent, AMDKFD_IOC_RESET_EVENT)
  VALUE(WaitEvents, AMDKFD_IOC_WAIT_EVENTS)
  VALUE(SetScratchBackingVA, AMDKFD_IOC_SET_SCRATCH_BACKING_VA)
  VALUE(GetTileConfig, AMDKFD_IOC_GET_TILE_CONFIG)
  VALUE(SetTrapHandler, AMDKFD_IOC_SET_TRAP_HANDLER)
  VALUE(GetProcessApertures, AMDKFD_IOC_GET_PROCESS_APERTURES_NEW)
  VALUE(AcquireVM, AMDKFD_IOC_ACQUIRE_VM)
  VALUE(AllocMemory, AMDKFD_IOC_ALLOC_MEMORY_OF_GPU)
  VALUE(FreeMemory, AMDKFD_IOC_FREE_MEMORY_OF_GPU)
  VALUE(MapMemory, AMDKFD_IOC_MAP_MEMORY_TO_GPU)
  VALUE(UnmapMemory, AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU)
  VALUE(SetCUMask, AMDKFD_IOC_SET_CU_MASK)
  VALUE(GetDMABufInfo, AMDKFD_IOC_GET_DMABUF_INFO)
  VALUE(ImportDMABuf, AMDKFD_IOC_IMPORT_DMABUF)
  VALUE(AllocQueueGWS, AMDKFD_IOC_ALLOC_QUEUE_GWS)
  VALUE(SVM, AMDKFD_IOC_SVM)
  VALUE(SetXNACKMode, AMDKFD_IOC_SET_XNACK_MODE)
  VALUE(AvailableMemory, AMDKFD_IOC_AVAILABLE_MEMORY)
  VALUE(ExportDMABuf, AMDKFD_IOC_EXPORT_DMABUF)
  VALUE(RuntimeEnable, AMDKFD_IOC_RUNTIME_ENABLE)
  VALUE(DebugTrap, AMDKFD_IOC_DBG_TRAP)
  VALUE(DRMVersion, DRM_IOCTL_VERSION)
  VALUE(GEMClose, DRM_IOCTL_GEM_CLOSE)
  VALUE(PrimeFDToHandle, DRM_IOCTL_PRIME_FD_TO_HANDLE)
  VALUE(GEMMmap, DRM_IOCTL_AMDGPU_GEM_MMAP)
  VALUE(GPUInfo, DRM_IOCTL_AMDGPU_INFO)
  VALUE(GEMMetadata, DRM_IOCTL_AMDGPU_GEM_METADATA)
  VALUE(GEMVA, DRM_IOCTL_AMDGPU_GEM_VA)
  VALUE(dirWrite, _IOC(_IOC_WRITE, 0, 0, 0))
  VALUE(dirRead, _IOC(_IOC_READ, 0, 0, 0))
  VALUE(dirBoth, _IOC(_IOC_READ | _IOC_WRITE, 0, 0, 0))
  VALUE(typeKFD, _IO(AMDKFD_IOCTL_BASE, 0))
  VALUE(typeDRM, _IO(DRM_IOCTL_BASE, 0))
  VALUE(sizeShift, _IOC_SIZESHIFT)
  VALUE(sizeMask, _IOC_SIZEMASK)

  VALUE(ProtNone, PROT_NONE)
  VALUE(ProtRead, PROT_READ)
  VALUE(ProtWrite, PROT_WRITE)
  // No header has these: the kernel keeps them to itself.
  OURS(DevicePath) OURS(RenderPathPrefix) OURS(TopologyPath) OURS(PageSize) OURS(DoorbellPageSize)
  // kfd_ioctl.h has these only in a comment.
  OURS(MinorSVM) OURS(MinorAvailableMemory) OURS(MinorExportDMABuf) OURS(MinorDebugger) OURS(MinorEventAge)
  OURS(MinorGEMVA)

  STRUCT(Apertures, kfd_process_device_apertures,
    FIELD(LDSBase, lds_base) FIELD(LDSLimit, lds_limit) FIELD(ScratchBase, scratch_base)
    FIELD(ScratchLimit, scratch_limit) FIELD(GPUVMBase, gpuvm_base) FIELD(GPUVMLimit, gpuvm_limit)
    FIELD(GPUID, gpu_id))
  STRUCT(GetVersionArgs, kfd_ioctl_get_version_args,
    FIELD(Major, major_version) FIELD(Minor, minor_version))
  STRUCT(GetClockCountersArgs, kfd_ioctl_get_clock_counters_args,
    FIELD(GPUCounter, gpu_clock_counter) FIELD(CPUCounter, cpu_clock_counter)
    FIELD(SystemCounter, system_clock_counter) FIELD(SystemFrequency, system_clock_freq) FIELD(GPUID, gpu_id))
  STRUCT(SetScratchBackingVAArgs, kfd_ioctl_set_scratch_backing_va_args,
    FIELD(Address, va_addr) FIELD(GPUID, gpu_id))
  STRUCT(GetTileConfigArgs, kfd_ioctl_get_tile_config_args,
    FIELD(TileConfigs, tile_config_ptr) FIELD(MacroTileConfigs, macro_tile_config_ptr)
    FIELD(NumTileConfigs, num_tile_configs) FIELD(NumMacroTileConfigs, num_macro_tile_configs) FIELD(GPUID, gpu_id)
    FIELD(AddressConfig, gb_addr_config) FIELD(NumBanks, num_banks) FIELD(NumRanks, num_ranks))
  STRUCT(SetTrapHandlerArgs, kfd_ioctl_set_trap_handler_args,
    FIELD(Code, tba_addr) FIELD(Memory, tma_addr) FIELD(GPUID, gpu_id))
  STRUCT(GetProcessAperturesArgs, kfd_ioctl_get_process_apertures_new_args,
    FIELD(Apertures, kfd_process_device_apertures_ptr) FIELD(Count, num_of_nodes))
  STRUCT(AcquireVMArgs, kfd_ioctl_acquire_vm_args,
    FIELD(RenderFD, drm_fd) FIELD(GPUID, gpu_id))
  STRUCT(SetXNACKModeArgs, kfd_ioctl_set_xnack_mode_args,
    FIELD(Enabled, xnack_enabled))
  STRUCT(RuntimeEnableArgs, kfd_ioctl_runtime_enable_args,
    FIELD(Debug, r_debug) FIELD(Mode, mode_mask) FIELD(Capabilities, capabilities_mask))
  VALUE(RuntimeEnableMode, KFD_RUNTIME_ENABLE_MODE_ENABLE_MASK)

  VALUE(DebugEnable, KFD_IOC_DBG_TRAP_ENABLE)
  VALUE(DebugDisable, KFD_IOC_DBG_TRAP_DISABLE)
  VALUE(DebugSuspendQueues, KFD_IOC_DBG_TRAP_SUSPEND_QUEUES)
  VALUE(DebugQueueSnapshot, KFD_IOC_DBG_TRAP_GET_QUEUE_SNAPSHOT)
  VALUE(DebugDeviceSnapshot, KFD_IOC_DBG_TRAP_GET_DEVICE_SNAPSHOT)
  VALUE(RuntimeEnabled, DEBUG_RUNTIME_STATE_ENABLED)
  STRUCT(DebugTrapArgs, kfd_ioctl_dbg_trap_args,
    FIELD(PID, pid) FIELD(Operation, op) FIELD(Buffer, queue_snapshot.snapshot_buf_ptr)
    FIELD(Count, queue_snapshot.num_queues) FIELD(EntrySize, queue_snapshot.entry_size))
  STRUCT(RuntimeInfo, kfd_runtime_info,
    FIELD(State, runtime_state))
  STRUCT(QueueSnapshot, kfd_queue_snapshot_entry,
    FIELD(RingBase, ring_base_address) FIELD(QueueID, queue_id) FIELD(GPUID, gpu_id) FIELD(RingSize, ring_size))
  STRUCT(DeviceSnapshot, kfd_dbg_device_info_entry,
    FIELD(GPUID, gpu_id) FIELD(TargetVersion, gfx_target_version))

  VALUE(MemVRAM, KFD_IOC_ALLOC_MEM_FLAGS_VRAM)
  VALUE(MemGTT, KFD_IOC_ALLOC_MEM_FLAGS_GTT)
  VALUE(MemUserPtr, KFD_IOC_ALLOC_MEM_FLAGS_USERPTR)
  VALUE(MemDoorbell, KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL)
  VALUE(MemMMIORemap, KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP)
  VALUE(MemExtCoherent, KFD_IOC_ALLOC_MEM_FLAGS_EXT_COHERENT)
  VALUE(MemUncached, KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED)
  VALUE(MemCoherent, KFD_IOC_ALLOC_MEM_FLAGS_COHERENT)
  VALUE(MemAQLQueue, KFD_IOC_ALLOC_MEM_FLAGS_AQL_QUEUE_MEM)
  VALUE(MemNoSubstitute, KFD_IOC_ALLOC_MEM_FLAGS_NO_SUBSTITUTE)
  VALUE(MemPublic, KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC)
  VALUE(MemExecutable, KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE)
  VALUE(MemWritable, (__u32)KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE)
  VALUE(CachePolicyCoherent, KFD_IOC_CACHE_POLICY_COHERENT)
  VALUE(CachePolicyNoncoherent, KFD_IOC_CACHE_POLICY_NONCOHERENT)
  STRUCT(SetMemoryPolicyArgs, kfd_ioctl_set_memory_policy_args,
    FIELD(AlternateBase, alternate_aperture_base) FIELD(AlternateSize, alternate_aperture_size) FIELD(GPUID, gpu_id)
    FIELD(DefaultPolicy, default_policy) FIELD(AlternatePolicy, alternate_policy)
    FIELD(ProcessFlags, misc_process_flag))
  STRUCT(AllocMemoryArgs, kfd_ioctl_alloc_memory_of_gpu_args,
    FIELD(Address, va_addr) FIELD(Size, size) FIELD(Handle, handle) FIELD(MmapOffset, mmap_offset)
    FIELD(GPUID, gpu_id) FIELD(Flags, flags))
  STRUCT(FreeMemoryArgs, kfd_ioctl_free_memory_of_gpu_args,
    FIELD(Handle, handle))
  STRUCT(MapMemoryArgs, kfd_ioctl_map_memory_to_gpu_args,
    FIELD(Handle, handle) FIELD(GPUIDs, device_ids_array_ptr) FIELD(Count, n_devices) FIELD(Done, n_success))
  STRUCT(UnmapMemoryArgs, kfd_ioctl_unmap_memory_from_gpu_args,
    FIELD(Handle, handle) FIELD(GPUIDs, device_ids_array_ptr) FIELD(Count, n_devices) FIELD(Done, n_success))
  STRUCT(GetDMABufInfoArgs, kfd_ioctl_get_dmabuf_info_args,
    FIELD(Size, size) FIELD(Metadata, metadata_ptr) FIELD(MetadataSize, metadata_size) FIELD(GPUID, gpu_id)
    FIELD(Flags, flags) FIELD(FD, dmabuf_fd))
  STRUCT(ImportDMABufArgs, kfd_ioctl_import_dmabuf_args,
    FIELD(Address, va_addr) FIELD(Handle, handle) FIELD(GPUID, gpu_id) FIELD(FD, dmabuf_fd))
  STRUCT(AvailableMemoryArgs, kfd_ioctl_get_available_memory_args,
    FIELD(Available, available) FIELD(GPUID, gpu_id))
  STRUCT(ExportDMABufArgs, kfd_ioctl_export_dmabuf_args,
    FIELD(Handle, handle) FIELD(Flags, flags) FIELD(FD, dmabuf_fd))

  VALUE(CapSVM, HSA_CAP_SVMAPI_SUPPORTED)
  VALUE(SVMSetAttributes, KFD_IOCTL_SVM_OP_SET_ATTR)
  STRUCT(SVMArgs, kfd_ioctl_svm_args,
    FIELD(Address, start_addr) FIELD(Size, size) FIELD(Operation, op) FIELD(Count, nattr))
  STRUCT(SVMAttribute, kfd_ioctl_svm_attribute,
    FIELD(Type, type) FIELD(Value, value))
  VALUE(SVMPreferredLocation, KFD_IOCTL_SVM_ATTR_PREFERRED_LOC)
  VALUE(SVMPrefetchLocation, KFD_IOCTL_SVM_ATTR_PREFETCH_LOC)
  VALUE(SVMAccess, KFD_IOCTL_SVM_ATTR_ACCESS)
  VALUE(SVMAccessInPlace, KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE)
  VALUE(SVMNoAccess, KFD_IOCTL_SVM_ATTR_NO_ACCESS)
  VALUE(SVMSetFlags, KFD_IOCTL_SVM_ATTR_SET_FLAGS)
  VALUE(SVMClearFlags, KFD_IOCTL_SVM_ATTR_CLR_FLAGS)
  VALUE(SVMGranularity, KFD_IOCTL_SVM_ATTR_GRANULARITY)
  VALUE(SVMCoherent, KFD_IOCTL_SVM_FLAG_COHERENT)
  VALUE(SVMReadOnly, KFD_IOCTL_SVM_FLAG_GPU_RO)
  VALUE(SVMExecutable, KFD_IOCTL_SVM_FLAG_GPU_EXEC)
  VALUE(SVMAlwaysMapped, KFD_IOCTL_SVM_FLAG_GPU_ALWAYS_MAPPED)

  VALUE(EventSignal, KFD_IOC_EVENT_SIGNAL)
  VALUE(EventHWException, KFD_IOC_EVENT_HW_EXCEPTION)
  VALUE(EventDebug, KFD_IOC_EVENT_DEBUG_EVENT)
  VALUE(EventMemory, KFD_IOC_EVENT_MEMORY)
  VALUE(WaitComplete, KFD_IOC_WAIT_RESULT_COMPLETE)
  VALUE(WaitTimeout, KFD_IOC_WAIT_RESULT_TIMEOUT)
  VALUE(WaitFail, KFD_IOC_WAIT_RESULT_FAIL)
  VALUE(SignalEventLimit, KFD_SIGNAL_EVENT_LIMIT)
  VALUE(EventPageSize, KFD_SIGNAL_EVENT_LIMIT * sizeof(__u64))
  OURS(WaitForever)
  STRUCT(EventData, kfd_event_data,
    FIELD(Payload, memory_exception_data) FIELD(Ext, kfd_event_data_ext) FIELD(EventID, event_id))
  STRUCT(MemoryException, kfd_hsa_memory_exception_data,
    FIELD(NotPresent, failure.NotPresent) FIELD(ReadOnly, failure.ReadOnly) FIELD(NoExecute, failure.NoExecute)
    FIELD(Imprecise, failure.imprecise) FIELD(Address, va) FIELD(GPUID, gpu_id) FIELD(ErrorType, ErrorType))
  STRUCT(CreateEventArgs, kfd_ioctl_create_event_args,
    FIELD(PageOffset, event_page_offset) FIELD(TriggerData, event_trigger_data) FIELD(Type, event_type)
    FIELD(AutoReset, auto_reset) FIELD(NodeID, node_id) FIELD(EventID, event_id) FIELD(SlotIndex, event_slot_index))
  STRUCT(DestroyEventArgs, kfd_ioctl_destroy_event_args,
    FIELD(EventID, event_id))
  STRUCT(SetEventArgs, kfd_ioctl_set_event_args,
    FIELD(EventID, event_id))
  STRUCT(ResetEventArgs, kfd_ioctl_reset_event_args,
    FIELD(EventID, event_id))
  STRUCT(WaitEventsArgs, kfd_ioctl_wait_events_args,
    FIELD(Events, events_ptr) FIELD(Count, num_events) FIELD(WaitForAll, wait_for_all) FIELD(Timeout, timeout)
    FIELD(Result, wait_result))

  VALUE(QueueCompute, KFD_IOC_QUEUE_TYPE_COMPUTE)
  VALUE(QueueSDMA, KFD_IOC_QUEUE_TYPE_SDMA)
  VALUE(QueueComputeAQL, KFD_IOC_QUEUE_TYPE_COMPUTE_AQL)
  VALUE(QueueSDMAXGMI, KFD_IOC_QUEUE_TYPE_SDMA_XGMI)
  VALUE(QueueSDMAByEngine, KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID)
  VALUE(MaxQueuePercentage, KFD_MAX_QUEUE_PERCENTAGE)
  VALUE(MaxQueuePriority, KFD_MAX_QUEUE_PRIORITY)
  VALUE(MinRingSize, KFD_MIN_QUEUE_RING_SIZE)
  VALUE(ExceptionWaveAbort, EC_QUEUE_WAVE_ABORT)
  VALUE(ExceptionWaveTrap, EC_QUEUE_WAVE_TRAP)
  VALUE(ExceptionWaveMathError, EC_QUEUE_WAVE_MATH_ERROR)
  VALUE(ExceptionWaveIllegalInstruction, EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION)
  VALUE(ExceptionWaveMemoryViolation, EC_QUEUE_WAVE_MEMORY_VIOLATION)
  VALUE(ExceptionWaveApertureViolation, EC_QUEUE_WAVE_APERTURE_VIOLATION)
  VALUE(ExceptionPacketDimensions, EC_QUEUE_PACKET_DISPATCH_DIM_INVALID)
  VALUE(ExceptionPacketGroupSegment, EC_QUEUE_PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID)
  VALUE(ExceptionPacketCode, EC_QUEUE_PACKET_DISPATCH_CODE_INVALID)
  VALUE(ExceptionPacketUnsupported, EC_QUEUE_PACKET_UNSUPPORTED)
  VALUE(ExceptionPacketWorkgroupSize, EC_QUEUE_PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID)
  VALUE(ExceptionPacketRegisters, EC_QUEUE_PACKET_DISPATCH_REGISTER_INVALID)
  VALUE(ExceptionPacketVendorUnsupported, EC_QUEUE_PACKET_VENDOR_UNSUPPORTED)
  STRUCT(SaveAreaHeader, kfd_context_save_area_header,
    FIELD(ControlStackOffset, wave_state.control_stack_offset)
    FIELD(ControlStackSize, wave_state.control_stack_size) FIELD(WaveStateOffset, wave_state.wave_state_offset)
    FIELD(WaveStateSize, wave_state.wave_state_size) FIELD(DebugOffset, debug_offset) FIELD(DebugSize, debug_size)
    FIELD(ErrorPayload, err_payload_addr) FIELD(ErrorEventID, err_event_id))
  STRUCT(CreateQueueArgs, kfd_ioctl_create_queue_args,
    FIELD(RingBase, ring_base_address) FIELD(WritePointer, write_pointer_address)
    FIELD(ReadPointer, read_pointer_address) FIELD(DoorbellOffset, doorbell_offset) FIELD(RingSize, ring_size)
    FIELD(GPUID, gpu_id) FIELD(Type, queue_type) FIELD(Percentage, queue_percentage) FIELD(Priority, queue_priority)
    FIELD(QueueID, queue_id) FIELD(EOPBuffer, eop_buffer_address) FIELD(EOPBufferSize, eop_buffer_size)
    FIELD(SaveArea, ctx_save_restore_address) FIELD(SaveAreaSize, ctx_save_restore_size)
    FIELD(ControlStackSize, ctl_stack_size) FIELD(SDMAEngineID, sdma_engine_id))
  STRUCT(DestroyQueueArgs, kfd_ioctl_destroy_queue_args,
    FIELD(QueueID, queue_id))
  STRUCT(UpdateQueueArgs, kfd_ioctl_update_queue_args,
    FIELD(RingBase, ring_base_address) FIELD(QueueID, queue_id) FIELD(RingSize, ring_size)
    FIELD(Percentage, queue_percentage) FIELD(Priority, queue_priority))
  STRUCT(AllocQueueGWSArgs, kfd_ioctl_alloc_queue_gws_args,
    FIELD(QueueID, queue_id) FIELD(Count, num_gws) FIELD(First, first_gws))
  STRUCT(SetCUMaskArgs, kfd_ioctl_set_cu_mask_args,
    FIELD(QueueID, queue_id) FIELD(Bits, num_cu_mask) FIELD(Mask, cu_mask_ptr))

  VALUE(CapDoorbellTypeMask, HSA_CAP_DOORBELL_TYPE_TOTALBITS_MASK)
  VALUE(CapWatchPointsMask, HSA_CAP_WATCH_POINTS_TOTALBITS_MASK)
  VALUE(CapWatchPointsShift, HSA_CAP_WATCH_POINTS_TOTALBITS_SHIFT)
  VALUE(CapRevisionMask, HSA_CAP_ASIC_REVISION_MASK)
  VALUE(CapRevisionShift, HSA_CAP_ASIC_REVISION_SHIFT)
  VALUE(CapCoherentHostAccess, HSA_CAP_FLAGS_COHERENTHOSTACCESS)
  VALUE(CacheData, HSA_CACHE_TYPE_DATA)
  VALUE(CacheInstruction, HSA_CACHE_TYPE_INSTRUCTION)
  VALUE(CacheOfGPU, HSA_CACHE_TYPE_HSACU)
  VALUE(CapSRAMECC, HSA_CAP_SRAM_EDCSUPPORTED)
  VALUE(CapDebugFirmware, HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED)
  VALUE(CapDoorbellType2, HSA_CAP_DOORBELL_TYPE_2_0 << HSA_CAP_DOORBELL_TYPE_TOTALBITS_SHIFT)
  VALUE(HeapSystem, HSA_MEM_HEAP_TYPE_SYSTEM)
  VALUE(HeapVRAMPublic, HSA_MEM_HEAP_TYPE_FB_PUBLIC)
  VALUE(HeapVRAMPrivate, HSA_MEM_HEAP_TYPE_FB_PRIVATE)
  VALUE(LinkPCIe, HSA_IOLINK_TYPE_PCIEXPRESS)
  VALUE(LinkXGMI, HSA_IOLINK_TYPE_XGMI)
  VALUE(LinkEnabled, HSA_IOLINK_FLAGS_ENABLED)
  VALUE(LinkNoAtomics64, HSA_IOLINK_FLAGS_NO_ATOMICS_64_BIT)
  VALUE(LinkNoPeerDMA, HSA_IOLINK_FLAGS_NO_PEER_TO_PEER_DMA)

  VALUE(VAMap, AMDGPU_VA_OP_MAP)
  VALUE(VAUnmap, AMDGPU_VA_OP_UNMAP)
  VALUE(VAReadable, AMDGPU_VM_PAGE_READABLE)
  VALUE(VAWritable, AMDGPU_VM_PAGE_WRITEABLE)
  VALUE(VAExecutable, AMDGPU_VM_PAGE_EXECUTABLE)
  VALUE(InfoVRAMGTT, AMDGPU_INFO_VRAM_GTT)
  VALUE(InfoDevice, AMDGPU_INFO_DEV_INFO)
  VALUE(DeviceFlagAPU, AMDGPU_IDS_FLAGS_FUSION)
  STRUCT(DRMVersionArgs, drm_version,
    FIELD(Major, version_major) FIELD(Minor, version_minor))
  STRUCT(GEMCloseArgs, drm_gem_close,
    FIELD(Handle, handle))
  STRUCT(PrimeFDToHandleArgs, drm_prime_handle,
    FIELD(Handle, handle) FIELD(Flags, flags) FIELD(FD, fd))
  STRUCT(GEMMmapArgs, drm_amdgpu_gem_mmap,
    FIELD(HandleOrOffset, out.addr_ptr))
  VALUE(MaxMetadataSize, sizeof(drm_amdgpu_gem_metadata{}.data.data))
  VALUE(MetadataSet, AMDGPU_GEM_METADATA_OP_SET_METADATA)
  VALUE(MetadataGet, AMDGPU_GEM_METADATA_OP_GET_METADATA)
  STRUCT(GEMMetadataArgs, drm_amdgpu_gem_metadata,
    FIELD(Handle, handle) FIELD(Operation, op) FIELD(Size, data.data_size_bytes) FIELD(Data, data.data))
  STRUCT(GEMVAArgs, drm_amdgpu_gem_va,
    FIELD(Handle, handle) FIELD(Operation, operation) FIELD(Flags, flags) FIELD(Address, va_address)
    FIELD(Offset, offset_in_bo) FIELD(Size, map_size))
  STRUCT(GPUInfoArgs, drm_amdgpu_info,
    FIELD(Result, return_pointer) FIELD(ResultSize, return_size) FIELD(Query, query))
  STRUCT(MemorySizes, drm_amdgpu_info_vram_gtt,
    FIELD(VRAM, vram_size) FIELD(VisibleVRAM, vram_cpu_accessible_size) FIELD(GTT, gtt_size))
  PREFIX(DeviceInfo, drm_amdgpu_info_device,
    FIELD(DeviceID, device_id) FIELD(Family, family) FIELD(CounterKHz, gpu_counter_freq) FIELD(Flags, ids_flags))
}
