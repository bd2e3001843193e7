package isa

// matrixShape is a number of independent products of an m×k by a k×n matrix.
type matrixShape struct{ blocks, m, n, k int }

// place is where an element lies: in which lane, and at which index among the
// elements that are packed into that lane's registers.
type place struct{ lane, index uint8 }

// layout lists the places of a matrix's elements by block, row and column.
func layout(blocks, rows, columns int, locate func(block, row, column int) (lane, index int)) []place {
	places := make([]place, 0, blocks*rows*columns)
	for block := range blocks {
		for row := range rows {
			for column := range columns {
				lane, index := locate(block, row, column)
				places = append(places, place{uint8(lane), uint8(index)})
			}
		}
	}
	return places
}

// mfmaInput locates element k of a row of A or a column of B, which have depth elements.
func (s matrixShape) mfmaInput(depth, block, line, k int) (lane, index int) {
	perLane := depth * s.m * s.blocks / maxLanes
	return line + s.m*(block+s.blocks*(k/perLane)), k % perLane
}

// mfmaOutput lays out C and D. A lane holds elements of one column, in groups of height consecutive rows.
func (s matrixShape) mfmaOutput(height int) []place {
	sideBySide := max(maxLanes*height/(s.m*s.n), 1) // blocks that share a register
	runs := maxLanes / s.n
	return layout(s.blocks, s.m, s.n, func(block, i, j int) (int, int) {
		return j + s.n*(block%sideBySide+sideBySide*(i/height%runs)),
			block*(s.m*s.n/maxLanes) + i/(height*runs)*height + i%height
	})
}

// broadcastLane applies the BLGP field to the lane that B is read from.
func broadcastLane(pattern uint8, lane int) int {
	const lowHalf, highHalf, rotate, firstGroup = 1, 2, 3, 4
	switch {
	case pattern == lowHalf:
		return lane % 32
	case pattern == highHalf:
		return lane | 32
	case pattern == rotate:
		return (lane + 16) % maxLanes
	case pattern >= firstGroup:
		return lane%16 + 16*int(pattern-firstGroup)
	}
	return lane
}

// wmmaShape treats each group of 16 lanes as a block, since each has its own copy of
// A and B. Of n groups, group g computes rows g, g+n, g+2n and so on.
func wmmaShape(lanes int) matrixShape { return matrixShape{lanes / 16, 16 * 16 / lanes, 16, 16} }

// wmmaLayouts lays out A, B and D. Each element of D takes a whole register, even a 16-bit
// one: spacing is the number of elements that would fit, and first is which of those is used.
func (s matrixShape) wmmaLayouts(spacing, first int) (a, b, d []place) {
	return layout(s.blocks, s.m, s.k, func(group, i, k int) (int, int) { return 16*group + group + i*s.blocks, k }),
		layout(s.blocks, s.n, s.k, func(group, j, k int) (int, int) { return 16*group + j, k }),
		layout(s.blocks, s.m, s.n, func(group, i, j int) (int, int) { return 16*group + j, first + i*spacing })
}
