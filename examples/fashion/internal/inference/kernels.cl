// The model's kernels for GPUs; kernels.go has their twins for the CPU. Each is
// dispatched with a work-item for each column of its output along x, and a
// workgroup for each row along y.

// Round each product as gonum does, so that even a near tie gives its prediction.
#pragma OPENCL FP_CONTRACT OFF

// to_float turns rows of pixels into floats.
kernel void to_float(global const uchar *restrict pixels, global float *restrict y, uint columns, float scale) {
  size_t column = get_global_id(0), i = get_group_id(1) * columns + column;
  if (column < columns) y[i] = pixels[i] * scale;
}

// dense computes y = max(x·weight + bias, least). A least of zero is a ReLU.
kernel void dense(global const float *restrict x, global const float *restrict weight,
                  global const float *restrict bias, global float *restrict y, uint inputs, uint outputs, float least) {
  size_t column = get_global_id(0), row = get_group_id(1);
  if (column >= outputs) return;
  float sum = bias[column];
  for (size_t k = 0; k < inputs; k++) sum += x[row * inputs + k] * weight[k * outputs + column];
  y[row * outputs + column] = sum < least ? least : sum;
}

// argmax finds the first of the highest scores in each row.
kernel void argmax(global const float *restrict scores, global uchar *restrict classes, uint columns) {
  if (get_global_id(0) > 0) return;
  size_t row = get_group_id(1);
  scores += row * columns;
  uint best = 0;
  for (uint i = 1; i < columns; i++)
    if (scores[i] > scores[best]) best = i;
  classes[row] = best;
}
