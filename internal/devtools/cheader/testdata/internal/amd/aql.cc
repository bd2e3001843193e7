#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

MIRROR {
  VALUE(TypeVendor, HSA_PACKET_TYPE_VENDOR_SPECIFIC)
  VALUE(TypeInvalid, HSA_PACKET_TYPE_INVALID)
  VALUE(TypeDispatch, HSA_PACKET_TYPE_KERNEL_DISPATCH)
  VALUE(TypeBarrierAnd, HSA_PACKET_TYPE_BARRIER_AND)
  VALUE(TypeAgentDispatch, HSA_PACKET_TYPE_AGENT_DISPATCH)
  VALUE(TypeBarrierOr, HSA_PACKET_TYPE_BARRIER_OR)
  VALUE(ScopeNone, HSA_FENCE_SCOPE_NONE)
  VALUE(ScopeAgent, HSA_FENCE_SCOPE_AGENT)
  VALUE(ScopeSystem, HSA_FENCE_SCOPE_SYSTEM)
  VALUE(Equal, HSA_SIGNAL_CONDITION_EQ)
  VALUE(NotEqual, HSA_SIGNAL_CONDITION_NE)
  VALUE(Less, HSA_SIGNAL_CONDITION_LT)
  VALUE(GreaterOrEqual, HSA_SIGNAL_CONDITION_GTE)
  VALUE(BarrierShift, HSA_PACKET_HEADER_BARRIER)
  VALUE(AcquireShift, HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE)
  VALUE(ReleaseShift, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE)
  VALUE(Barrier, 1 << HSA_PACKET_HEADER_BARRIER)
  VALUE(setupShift, 8 * offsetof(hsa_kernel_dispatch_packet_t, setup))
  VALUE(setupShift, 8 * offsetof(hsa_amd_vendor_packet_header_t, AmdFormat))
  VALUE(FormatBarrierValue, HSA_AMD_PACKET_TYPE_BARRIER_VALUE)
  // ROCr has this one only in its source.
  OURS(FormatPM4)
  STRUCT(Packet, hsa_kernel_dispatch_packet_t,
    FIELDS(Header, header, setup) FIELDS(Body, workgroup_size_x, reserved2) FIELD(Completion, completion_signal))
  STRUCT(Dispatch, hsa_kernel_dispatch_packet_t,
    FIELDS(Header, header, setup) FIELDS(WorkgroupSize, workgroup_size_x, workgroup_size_z)
    FIELDS(GridSize, grid_size_x, grid_size_z) FIELD(PrivateSegmentSize, private_segment_size)
    FIELD(GroupSegmentSize, group_segment_size) FIELD(KernelObject, kernel_object)
    FIELD(KernargAddress, kernarg_address) FIELD(Completion, completion_signal))
  STRUCT(BarrierSignals, hsa_barrier_and_packet_t,
    FIELDS(Header, header, reserved0) FIELD(Signals, dep_signal) FIELD(Completion, completion_signal))
  STRUCT(BarrierSignals, hsa_barrier_or_packet_t,
    FIELDS(Header, header, reserved0) FIELD(Signals, dep_signal) FIELD(Completion, completion_signal))
  STRUCT(BarrierValue, hsa_amd_barrier_value_packet_t,
    FIELD(Header, header) FIELD(Signal, signal) FIELD(Value, value) FIELD(Mask, mask) FIELD(Condition, cond)
    FIELD(Completion, completion_signal))

  VALUE(PropertyTrapHandler, AMD_QUEUE_PROPERTIES_ENABLE_TRAP_HANDLER)
  VALUE(PropertyPointer64, AMD_QUEUE_PROPERTIES_IS_PTR64)
  VALUE(PropertyProfiling, AMD_QUEUE_PROPERTIES_ENABLE_PROFILING)
  VALUE(PropertyScratchOnce, AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE)
  STRUCT(Queue, amd_queue_t,
    FIELD(Type, hsa_queue.type) FIELD(Features, hsa_queue.features) FIELD(BaseAddress, hsa_queue.base_address)
    FIELD(DoorbellSignal, hsa_queue.doorbell_signal) FIELD(Size, hsa_queue.size) FIELD(ID, hsa_queue.id)
    FIELD(WriteIndex, write_dispatch_id) FIELD(GroupSegmentApertureBaseHi, group_segment_aperture_base_hi)
    FIELD(PrivateSegmentApertureBaseHi, private_segment_aperture_base_hi) FIELD(MaxCUID, max_cu_id)
    FIELD(MaxWaveID, max_wave_id) FIELD(MaxLegacyDoorbellIndexPlus1, max_legacy_doorbell_dispatch_id_plus_1)
    FIELD(LegacyDoorbellLock, legacy_doorbell_lock) FIELD(ReadIndex, read_dispatch_id)
    FIELD(ReadIndexFieldOffset, read_dispatch_id_field_base_byte_offset)
    FIELD(ComputeTmpringSize, compute_tmpring_size) FIELD(ScratchResourceDescriptor, scratch_resource_descriptor)
    FIELD(ScratchBackingMemoryLocation, scratch_backing_memory_location)
    FIELD(ScratchWave64LaneByteSize, scratch_wave64_lane_byte_size) FIELD(Properties, queue_properties)
    FIELD(InactiveSignal, queue_inactive_signal))
#if HSA_AMD_INTERFACE_VERSION_MINOR >= 7 // These two moved to a longer struct.
  PREFIX(Queue, amd_queue_v2_t,
    FIELD(ScratchBackingMemoryByteSize, scratch_backing_memory_byte_size)
    FIELD(ScratchLastUsedIndex, scratch_max_use_index))
#elif HSA_AMD_INTERFACE_VERSION_MINOR == 6
  STRUCT(Queue, amd_queue_t,
    FIELD(Caps, caps) FIELD(ScratchBackingMemoryByteSize, scratch_backing_memory_byte_size)
    FIELD(ScratchLastUsedIndex, scratch_last_used_index))
#endif

  VALUE(SignalBytes, sizeof(amd_signal_t))
  VALUE(SignalUser, AMD_SIGNAL_KIND_USER)
  VALUE(SignalDoorbell, AMD_SIGNAL_KIND_DOORBELL)
  VALUE(SignalLegacyDoorbell, AMD_SIGNAL_KIND_LEGACY_DOORBELL)
  STRUCT(Signal, amd_signal_t,
    FIELD(Kind, kind) FIELD(Value, value) FIELD(Value, hardware_doorbell_ptr)
    FIELD(MailboxAddress, event_mailbox_ptr) FIELD(EventID, event_id) FIELD(Start, start_ts) FIELD(End, end_ts)
    FIELD(QueueAddress, queue_ptr))
}
