// Its arguments are in IREE's order: pointers, then 32-bit constants.
__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void saxpy(global const float *restrict x, global float *restrict y, float a, uint n) {
  uint i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
  if (i < n) y[i] += a * x[i];
}

// Tells a test which build was loaded.
kernel void is_generic(global uint *out) {
#ifdef GENERIC
  *out = 1;
#else
  *out = 0;
#endif
}
