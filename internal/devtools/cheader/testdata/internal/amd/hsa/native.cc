// The layouts that native shares with GPUs are those of packages aql and kfd, but for its own kernel's.

MIRROR {
  OURS(uploadHeader) OURS(ringPointers) OURS(fillSize)
  // ROCr's sdma_registers.h has these, and no package installs it.
  OURS(sdmaFence) OURS(sdmaTrap) OURS(sdmaFillWords) OURS(sdmaCache)
}
