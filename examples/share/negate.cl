kernel void negate(global int *values) {
  size_t i = get_global_id(0);
  values[i] = -values[i];
}
