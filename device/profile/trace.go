package profile

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"
)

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
}

// track is one line of a trace. A viewer drops events that overlap on one, so a
// queue gets as many as it needs.
type track struct {
	gpu, queue int
	freeAt     time.Time
}

// WriteTrace writes the events as JSON in the Trace Event Format, which Perfetto
// opens. Each GPU is a process, and each hardware queue one or more threads.
func (p Profile) WriteTrace(w io.Writer) error {
	microseconds := func(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
	events := make([]traceEvent, 0, len(p.Events))
	var tracks []track
	for _, e := range p.Events {
		i := slices.IndexFunc(tracks, func(t track) bool { return t.gpu == e.GPU && t.queue == e.Queue && !t.freeAt.After(e.Start) })
		if i < 0 {
			if !slices.ContainsFunc(tracks, func(t track) bool { return t.gpu == e.GPU }) {
				events = append(events, label("process_name", e.GPU, 0, fmt.Sprintf("GPU %d", e.GPU)))
			}
			i, tracks = len(tracks), append(tracks, track{gpu: e.GPU, queue: e.Queue})
			events = append(events, label("thread_name", e.GPU, i+1, fmt.Sprintf("queue %d", e.Queue)))
		}
		tracks[i].freeAt = e.End
		event := traceEvent{
			Name: e.Name, Category: e.Kind, Phase: "X", Process: e.GPU + 1, Thread: i + 1,
			Start: microseconds(e.Start.Sub(p.Events[0].Start)), Duration: microseconds(e.End.Sub(e.Start)),
		}
		if e.Group != "" {
			event.Args = map[string]string{"group": e.Group}
		}
		events = append(events, event)
	}
	return json.NewEncoder(w).Encode(struct {
		Events []traceEvent `json:"traceEvents"`
		Unit   string       `json:"displayTimeUnit"`
	}{events, "ns"})
}

func label(kind string, gpu, thread int, name string) traceEvent {
	return traceEvent{Name: kind, Phase: "M", Process: gpu + 1, Thread: thread, Args: map[string]string{"name": name}}
}
