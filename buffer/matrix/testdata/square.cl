kernel void square32(global float *values) { values[get_global_id(0)] *= values[get_global_id(0)]; }

kernel void square64(global double *values) { values[get_global_id(0)] *= values[get_global_id(0)]; }
