#include <libdrm/amdgpu.h>
#include <libdrm/drm.h>
#include <sys/auxv.h>

MIRROR {
  VALUE(handleKMS, amdgpu_bo_handle_type_kms)
  VALUE(handleDMABuf, amdgpu_bo_handle_type_dma_buf_fd)
  VALUE(commandBase, DRM_COMMAND_BASE)
  VALUE(commandReadWrite, _IOC(_IOC_READ | _IOC_WRITE, DRM_IOCTL_BASE, 0, 0))
  VALUE(commandSizeShift, _IOC_SIZESHIFT)
  STRUCT(gpuInfo, amdgpu_gpu_info,
    FIELD(DeviceID, asic_id) FIELD(Family, family_id) FIELD(Flags, ids_flags) FIELD(CounterKHz, gpu_counter_freq))
  STRUCT(importResult, amdgpu_bo_import_result,
    FIELD(Buffer, buf_handle) FIELD(Size, alloc_size))
  VALUE(auxEntry, AT_ENTRY)
}
