package profile

import (
	"cmp"
	"container/heap"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/gohal/gohal/hal"
)

var errNilWriter = fmt.Errorf("%w: the writer is nil", hal.ErrInvalidArgument)

// traceEvent is an entry of the Trace Event Format. Times are in microseconds.
type traceEvent struct {
	Name     string            `json:"name"`
	Category string            `json:"cat,omitempty"`
	Phase    string            `json:"ph"`
	Process  int               `json:"pid"`
	Thread   int               `json:"tid"`
	Start    float64           `json:"ts"`
	Duration float64           `json:"dur"`
	Args     map[string]string `json:"args,omitempty"`
	// Flow pairs the two ends of an arrow. Binding is "e" if it ends in the event around it.
	Flow    int    `json:"id,omitempty"`
	Binding string `json:"bp,omitempty"`
}

// WriteTrace writes the events as JSON in the Trace Event Format, which Perfetto opens.
// Each GPU is a process, each stream or queue one or more threads, and each wait a flow.
func (p Profile) WriteTrace(w io.Writer) error {
	if w == nil {
		return errNilWriter
	}
	microseconds := func(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
	t := trace{gpus: make(map[int]bool), lanes: make(map[lane]*tracks), events: make([]traceEvent, 0, len(p.Events))}
	placeOf := make([]int, len(p.Events))
	for i := range p.Events {
		e := &p.Events[i]
		event := traceEvent{
			Name: e.Name, Category: e.Kind, Phase: "X", Process: e.GPU + 1, Thread: t.threadFor(e), Args: e.args(),
			Start: microseconds(e.Start.Sub(p.Events[0].Start)), Duration: microseconds(e.End.Sub(e.Start)),
		}
		placeOf[i], t.events = len(t.events), append(t.events, event)
	}
	for i, wait := range p.Waits {
		if min(wait.From, wait.To) < 0 || max(wait.From, wait.To) >= len(p.Events) {
			return fmt.Errorf("%w: wait %d joins the events %d and %d, of %d", hal.ErrOutOfRange, i, wait.From, wait.To, len(p.Events))
		}
		t.events = append(t.events, flowEnd(t.events[placeOf[wait.From]], "s", i+1), flowEnd(t.events[placeOf[wait.To]], "f", i+1))
	}
	return json.NewEncoder(w).Encode(struct {
		Events []traceEvent `json:"traceEvents"`
		Unit   string       `json:"displayTimeUnit"`
	}{t.events, "ns"})
}

// args returns what a viewer shows of an event that is selected.
func (e *Event) args() map[string]string {
	args := make(map[string]string)
	if e.Group != "" {
		args["group"] = e.Group
	}
	if e.Stream != "" {
		args["queue"] = strconv.Itoa(e.Queue)
	}
	for name, axes := range map[string][3]uint32{"workgroups": e.Groups, "workgroup size": e.Size} {
		if axes != [3]uint32{} {
			args[name] = fmt.Sprintf("%dx%dx%d", axes[0], axes[1], axes[2])
		}
	}
	if e.Bytes != 0 {
		args["bytes"] = strconv.FormatInt(e.Bytes, 10)
	}
	return args
}

// flowEnd returns one end of a flow, which a viewer ties to the event that covers its time.
func flowEnd(in traceEvent, phase string, flow int) traceEvent {
	return traceEvent{Name: "wait", Category: "wait", Phase: phase, Process: in.Process, Thread: in.Thread, Start: in.Start, Flow: flow, Binding: "e"}
}

// trace is a trace that is being laid out.
type trace struct {
	events  []traceEvent
	gpus    map[int]bool
	lanes   map[lane]*tracks
	threads int
}

// lane is a stream, or a hardware queue for the events that have none.
type lane struct {
	gpu  int
	name string
}

// threadFor returns a thread that is free for an event. A viewer drops events that
// overlap on one, so a lane gets as many as it needs.
func (t *trace) threadFor(e *Event) int {
	if !t.gpus[e.GPU] {
		t.gpus[e.GPU], t.events = true, append(t.events, label("process_name", e.GPU, 0, fmt.Sprintf("GPU %d", e.GPU)))
	}
	key := lane{e.GPU, cmp.Or(e.Stream, "queue "+strconv.Itoa(e.Queue))}
	own := t.lanes[key]
	if own == nil {
		own = new(tracks)
		t.lanes[key] = own
	}
	if own.Len() > 0 && !(*own)[0].freeAt.After(e.Start) {
		thread := (*own)[0].thread
		(*own)[0].freeAt = e.End
		heap.Fix(own, 0)
		return thread
	}
	t.threads++
	t.events = append(t.events, label("thread_name", e.GPU, t.threads, key.name))
	heap.Push(own, track{thread: t.threads, freeAt: e.End})
	return t.threads
}

func label(kind string, gpu, thread int, name string) traceEvent {
	return traceEvent{Name: kind, Phase: "M", Process: gpu + 1, Thread: thread, Args: map[string]string{"name": name}}
}

// track is one line of a trace.
type track struct {
	thread int
	freeAt time.Time
}

// tracks implements [heap.Interface], with the track that is free first on top.
type tracks []track

func (t *tracks) Len() int           { return len(*t) }
func (t *tracks) Less(i, j int) bool { return (*t)[i].freeAt.Before((*t)[j].freeAt) }
func (t *tracks) Swap(i, j int)      { (*t)[i], (*t)[j] = (*t)[j], (*t)[i] }

func (t *tracks) Push(item any) {
	added, _ := item.(track)
	*t = append(*t, added)
}

func (t *tracks) Pop() any {
	last := (*t)[t.Len()-1]
	*t = (*t)[:t.Len()-1]
	return last
}
