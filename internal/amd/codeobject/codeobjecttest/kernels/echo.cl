typedef struct {
  uint words[52];
} block;

// Copies the rest of its argument block to out.
kernel void echo(global block *out, block rest) { *out = rest; }
