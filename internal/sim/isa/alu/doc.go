// Package alu is the arithmetic of AMDGPU instructions: what each vector and scalar
// ALU opcode computes from its operands' values. It knows nothing of encodings,
// registers or waves. Package isa fetches the operands, applies their modifiers,
// and stores the result.
//
// Operations are listed under the names that package optable gives them, and serve every chip.
package alu
