// The grid is rounded up to whole workgroups, so the last has work-items to spare.
kernel void relu(global float *values, uint count) {
  size_t i = get_global_id(0);
  if (i < count && values[i] < 0) values[i] = 0;
}

// This one lets one work-item too many through. Its results are right all the
// same, and a GPU does not notice, because the extra element lies in the same page.
kernel void relu_off_by_one(global float *values, uint count) {
  size_t i = get_global_id(0);
  if (i <= count && values[i] < 0) values[i] = 0;
}

#define GROUP_SIZE 128

static float before(local const float *tile, uint i) { return i > 0 ? tile[i - 1] : 0; }

// Each value becomes its step from the one before, within a workgroup.
kernel void steps(global float *values, uint count) {
  local float tile[GROUP_SIZE];
  uint i = get_local_id(0), at = get_global_id(0);
  tile[i] = at < count ? values[at] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (at < count) values[at] = tile[i] - before(tile, i);
}

// This one lacks the barrier. Its results are right as long as the waves run in order.
kernel void steps_racy(global float *values, uint count) {
  local float tile[GROUP_SIZE];
  uint i = get_local_id(0), at = get_global_id(0);
  tile[i] = at < count ? values[at] : 0;
  if (at < count) values[at] = tile[i] - before(tile, i);
}
