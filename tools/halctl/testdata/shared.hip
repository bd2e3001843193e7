// One workgroup of 64 counts down, through dynamic LDS.
extern "C" __attribute__((global)) void countdown(unsigned *out) {
  extern __attribute__((shared)) unsigned spare[];
  unsigned i = __builtin_amdgcn_workitem_id_x();
  spare[63 - i] = i;
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  out[i] = spare[i];
}
