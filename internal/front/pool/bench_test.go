package pool

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func BenchmarkAllocateAndFree(b *testing.B) {
	p, owner := New[int](new(memory).grow), new(int)
	b.ReportAllocs()
	for b.Loop() {
		block, err := p.Allocate(4<<10, owner)
		if err != nil {
			b.Fatal(err)
		}
		p.Free(block)
	}
}

// BenchmarkLiveBlocks allocates blocks of mixed sizes, finds each, and frees
// them in random order. The cost of one should not depend on their number.
func BenchmarkLiveBlocks(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			order := rand.New(rand.NewPCG(1, 2)).Perm(n)
			blocks, owner := make([]*Block[int], n), new(int)
			for b.Loop() {
				p := New[int](new(memory).grow)
				for i, j := range order {
					var err error
					if blocks[i], err = p.Allocate(int64(1+j%8192), owner); err != nil {
						b.Fatal(err)
					}
				}
				for _, i := range order {
					if p.Find(blocks[i].Address()) != owner {
						b.Fatal("a block was lost")
					}
					p.Free(blocks[i])
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/block")
		})
	}
}
