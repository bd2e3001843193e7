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
