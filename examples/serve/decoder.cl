// One step of a decoder with one layer of attention. Each kernel runs as one workgroup.

#define WIDTH 32
#define VOCABULARY 32

// embed sets x to the embedding of the token at pos, plus that of pos.
kernel void embed(global const float *words, global const float *places, global const uint *tokens, global float *x, int pos) {
  size_t i = get_global_id(0);
  x[i] = words[tokens[pos] * WIDTH + i] + places[pos * WIDTH + i];
}

// project writes weight·x to one row of out, which has a column for each work-item.
kernel void project(global const float *weight, global const float *x, global float *out, int row) {
  size_t i = get_global_id(0);
  float sum = 0;
  for (int j = 0; j < WIDTH; j++) sum += weight[i * WIDTH + j] * x[j];
  out[row * get_local_size(0) + i] = sum;
}

// attend adds to x the values up to pos, weighted by how well their keys match the query.
// A row of the cache is a key and then a value.
kernel void attend(global const float *query, global const float *cache, global float *x, int pos) {
  size_t i = get_global_id(0);
  float highest = -__builtin_inff(), total = 0, sum = 0;
  for (int t = 0; t <= pos; t++, cache += 2 * WIDTH) {
    float score = 0;
    for (int j = 0; j < WIDTH; j++) score += query[j] * cache[j];
    // Softmax in one pass: what has been summed is rescaled whenever a higher score comes.
    float next = __builtin_fmaxf(highest, score);
    float rescale = __builtin_expf(highest - next), weight = __builtin_expf(score - next);
    total = total * rescale + weight;
    sum = sum * rescale + weight * cache[WIDTH + i];
    highest = next;
  }
  x[i] += sum / total;
}

// pick makes the likeliest token the next one, unless that is among the known ones.
kernel void pick(global const float *logits, global uint *tokens, int pos, int known) {
  if (pos + 1 < known) return;
  logits += pos * VOCABULARY;
  uint best = 0;
  for (uint i = 1; i < VOCABULARY; i++)
    if (logits[i] > logits[best]) best = i;
  tokens[pos + 1] = best;
}
