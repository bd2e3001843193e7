package watch

import (
	"fmt"
	"io"
)

// clipBytes keeps the stacks of a crash, and hundreds of crashes within what can be attached to an issue.
const clipBytes = 32 << 10

// clip passes on the first and the last clipBytes of the lines between two flushes.
type clip struct {
	w                    io.Writer
	headBytes, tailBytes int
	tail                 []string
	dropped              int
}

func (c *clip) add(line string) {
	if c.headBytes < clipBytes {
		c.headBytes += len(line) + 1
		fmt.Fprintln(c.w, line)
		return
	}
	c.tail, c.tailBytes = append(c.tail, line), c.tailBytes+len(line)+1
	for c.tailBytes > clipBytes {
		c.tail, c.tailBytes, c.dropped = c.tail[1:], c.tailBytes-len(c.tail[0])-1, c.dropped+1
	}
}

func (c *clip) flush() {
	if c.dropped > 0 {
		fmt.Fprintf(c.w, "[%d lines left out]\n", c.dropped)
	}
	for _, line := range c.tail {
		fmt.Fprintln(c.w, line)
	}
	*c = clip{w: c.w}
}
