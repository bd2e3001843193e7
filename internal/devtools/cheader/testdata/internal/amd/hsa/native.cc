// The layouts that native shares with GPUs are those of packages aql and kfd, but for its own kernel's.

MIRROR {
  OURS(uploadHeader)
}
