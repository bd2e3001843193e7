// OpenCL's work-item functions and barrier for AMDGPU and NVPTX, so that one
// plain OpenCL source builds for both with no device library. There is no
// global offset, and all workgroups of a dispatch have the same size.

#define GOHAL_BUILTIN static inline __attribute__((always_inline))
#define GOHAL_PICK(dim, x, y, z, beyond) \
  ((dim) == 0 ? (x) : (dim) == 1 ? (y) : (dim) == 2 ? (z) : (beyond))
#define GOHAL_XYZ(dim, read, beyond) \
  GOHAL_PICK(dim, (uint)read##x(), (uint)read##y(), (uint)read##z(), beyond)

#if defined(__AMDGCN__)

GOHAL_BUILTIN size_t get_local_id(uint dim) {
  return GOHAL_XYZ(dim, __builtin_amdgcn_workitem_id_, 0);
}

GOHAL_BUILTIN size_t get_group_id(uint dim) {
  return GOHAL_XYZ(dim, __builtin_amdgcn_workgroup_id_, 0);
}

GOHAL_BUILTIN size_t get_local_size(uint dim) {
  return GOHAL_XYZ(dim, __builtin_amdgcn_workgroup_size_, 1);
}

GOHAL_BUILTIN size_t get_num_groups(uint dim) {
#if GOHAL_CODE_OBJECT_VERSION >= 5
  // The hidden arguments start with the three counts. They are cached, unlike
  // the dispatch packet.
  constant uint *count = (constant uint *)__builtin_amdgcn_implicitarg_ptr();
  return GOHAL_PICK(dim, count[0], count[1], count[2], 1);
#else
  return GOHAL_XYZ(dim, __builtin_amdgcn_grid_size_, 1) / (uint)get_local_size(dim);
#endif
}

GOHAL_BUILTIN __attribute__((convergent)) void barrier(cl_mem_fence_flags flags) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#elif defined(__NVPTX__)

GOHAL_BUILTIN size_t get_local_id(uint dim) {
  return GOHAL_XYZ(dim, __nvvm_read_ptx_sreg_tid_, 0);
}

GOHAL_BUILTIN size_t get_group_id(uint dim) {
  return GOHAL_XYZ(dim, __nvvm_read_ptx_sreg_ctaid_, 0);
}

GOHAL_BUILTIN size_t get_local_size(uint dim) {
  return GOHAL_XYZ(dim, __nvvm_read_ptx_sreg_ntid_, 1);
}

GOHAL_BUILTIN size_t get_num_groups(uint dim) {
  return GOHAL_XYZ(dim, __nvvm_read_ptx_sreg_nctaid_, 1);
}

GOHAL_BUILTIN __attribute__((convergent)) void barrier(cl_mem_fence_flags flags) {
  __syncthreads();
}

#else
#error "the target must be AMDGPU or NVPTX"
#endif

GOHAL_BUILTIN size_t get_global_id(uint dim) {
  return get_group_id(dim) * get_local_size(dim) + get_local_id(dim);
}

GOHAL_BUILTIN size_t get_global_size(uint dim) {
  return get_num_groups(dim) * get_local_size(dim);
}

#undef GOHAL_XYZ
#undef GOHAL_PICK
#undef GOHAL_BUILTIN
