package optable

// Replicated marks a matrix instruction that has its own copy of A and B in each group of 16 lanes.
var Replicated = define("replicated")
